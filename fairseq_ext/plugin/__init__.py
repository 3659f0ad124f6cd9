"""What the registered tasks, models and criterions stand on, and how they know each other."""

# First, because it registers the plugin, which imports the modules here.
import fairseq  # noqa: F401
