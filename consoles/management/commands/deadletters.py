from consoles.management.base import ListingCommand


class Command(ListingCommand):
    help = "List dead letters with their verdicts, those about to expire first."
    scope = "dead"
