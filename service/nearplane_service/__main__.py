from nearplane_service.cli import app

app(prog_name="nearplane")
