// An error with a code, and a message that is fit to show.

export class Problem extends Error {
  constructor(code, detail, status = null) {
    super(detail);
    Object.assign(this, { code, status });
  }
}
