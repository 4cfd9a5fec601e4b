from consoles.management.base import ListingCommand


class Command(ListingCommand):
    help = "List the messages that were dropped as stale, newest first."
    scope = "stale"
    default_limit = 100
