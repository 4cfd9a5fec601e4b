"""`requeue` and `discard`: the console's plan and bulk action, from the command line."""

import sys
import time
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from consoles import bulk, wording
from consoles.management.base import SelectingCommand, table
from consoles.models import Target
from consoles.plan import Item, Plan, quota_cost
from thaipo import store
from thaipo.pipeline.log import Action
from thaipo.pipeline.requeue import Verdict

Result = Target.Result


class ActingCommand(SelectingCommand):
    scope = "dead"

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("event_ids", nargs="*", metavar="ID")
        parser.add_argument("--all", action="store_true", help="every dead letter")
        parser.add_argument("--dry-run", action="store_true", help="only give the verdicts")

    def act(self, action: Action, options: dict[str, Any]) -> None:
        selection, asked = self.selection(options), options["event_ids"]
        if bool(asked) == bool(selection.chosen or options["all"]):
            raise CommandError("Name the events, or select them with filters or --all. Not both.")
        plan = Plan.of_events(asked) if asked else Plan.of_selection(selection)
        steps = plan.steps(action, action)
        results = {} if options["dry_run"] or not steps else self.carry_out(steps)

        items = {item.run.event_id: item for item in plan.items}
        records, lines, refused = [], [], False
        for event_id in dict.fromkeys(asked or items):
            item, result = items.get(store.safe_id(event_id)), results.get(store.safe_id(event_id))
            verdict = item.verdict_for(action) if item else Verdict.UNKNOWN
            verdict = result if result in list(Verdict) else verdict
            is_allowed = bool(item and item.allows(action)) and result in (None, Result.QUEUED)
            refused |= not is_allowed
            records.append(
                {"event_id": event_id, "verdict": verdict, "queued": result == Result.QUEUED}
            )
            lines.append(
                (event_id, Result(result).label.lower() if result else forecast(item, action))
            )

        text = table(lines) or "Nothing matches."
        if steps and action is not Action.DISCARD:
            cost = quota_cost(item for item, _ in steps)
            text += (
                f"\nPushing costs {'up to' if cost.is_exact else 'about'} {cost.units} in quota."
            )
        self.report(records, text)
        if refused:
            sys.exit(1)

    def carry_out(self, steps: list[tuple[Item, Action]]) -> dict[str, str]:
        """Each event's result. Ctrl-C cancels the rest. After a kill, the dispatcher goes on."""
        entry = bulk.start(self.actor, steps)
        try:
            while entry.next_stride_at is not None:
                self.progress(f"{entry.handled} of {entry.size}")
                time.sleep(min(0.1, max(0, entry.next_stride_at - time.time())))
                bulk.advance(entry)
                entry.refresh_from_db()
        except KeyboardInterrupt:
            bulk.cancel(self.actor, entry)
        except store.StoreError as error:
            raise CommandError(
                f"The store failed: {error}. The dispatcher will finish this."
            ) from None
        return dict(entry.targets.values_list("event_id", "result"))


def forecast(item: Item | None, action: Action) -> str:
    if not item:
        return wording.VERDICTS[Verdict.UNKNOWN]
    if item.allows(action):
        return (
            "would be discarded"
            if action is Action.DISCARD
            else wording.VERDICTS[Verdict.WILL_POST]
        )
    hint = " (--deliver-late would post it)" if item.allows(Action.DELIVER_LATE) else ""
    return wording.VERDICTS[item.verdict_for(action)] + hint
