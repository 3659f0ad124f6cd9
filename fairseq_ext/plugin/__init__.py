"""What the registered tasks, models and criterions stand on, and how they know each other."""
