import secrets
import signal
import time
from contextlib import suppress

from thaipo.config import OPENAI_URL, read_variables
from thaipo.demo.page import ChatPage
from thaipo.simulator.model import Upstream
from thaipo.simulator.stack import simulated_stack

OPERATOR = "demo"
SIMULATED = "simulated (set the model variables to translate for real)"
STOP = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def real_model() -> Upstream | None:
    """A key alone is not enough: it may be in the environment for some other program."""
    variables = read_variables()
    if model := variables.get("THAIPO_MODEL"):
        base_url = variables.get("OPENAI_BASE_URL", OPENAI_URL)
        return Upstream(base_url, variables.get("OPENAI_API_KEY"), model)
    return None


def interrupt(number: int, frame: object) -> None:
    for stop in STOP:  # a second Ctrl-C must not cut the clean-up short
        signal.signal(stop, signal.SIG_IGN)
    print("\nStopping...", flush=True)
    raise KeyboardInterrupt


for stop in STOP:
    signal.signal(stop, interrupt)

with suppress(KeyboardInterrupt), simulated_stack() as stack:
    print("Starting ThaiPo, Redis and a simulated LINE...", flush=True)
    upstream = stack.simulator.model.upstream = real_model()
    password = secrets.token_urlsafe(9)
    stack.serve()
    stack.add_operator(OPERATOR, password)
    chat_url = stack.simulator.serve(ChatPage(stack).app)
    print(
        f"""
  Chat      {chat_url}/
  Console   {stack.url}/console/
  Username  {OPERATOR}
  Password  {password}

  Model     {upstream.model if upstream else SIMULATED}
  Data      {stack.folder} (removed on exit)

Press Ctrl-C to stop.""",
        flush=True,
    )
    while stack.parts["serve"].poll() is None:
        time.sleep(0.5)
    raise SystemExit(f"ThaiPo stopped by itself:\n{stack.log.read_text()[-4000:]}")
