"""What runs a training or evaluation loop: monitored sessions, their hooks, and Supervisor."""
