from consoles.management.base import ListingCommand


class Command(ListingCommand):
    help = "List messages and how they ended, newest first."
    scope = "all"
    default_limit = 100
