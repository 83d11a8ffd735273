"""What modules write, on its way to the logs and the Run's reader."""
