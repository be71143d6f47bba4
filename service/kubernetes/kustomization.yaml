# The API and workers, for a PostgreSQL database and an S3 bucket that you provide. docs/deployment.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: nearplane

resources:
  - namespace.yaml
  - api.yaml
  - worker.yaml

images:
  # The image that you built from the Dockerfile and pushed.
  - name: nearplane
    newName: nearplane
    newTag: 0.3.0

# Their names end in a hash of their contents, so a change replaces the pods.
secretGenerator:
  - name: stores
    envs: [stores.env]
  - name: keys
    files: [keys.toml]
