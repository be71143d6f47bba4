"""What calls take and give, declared once for the service, the client and the commands."""
