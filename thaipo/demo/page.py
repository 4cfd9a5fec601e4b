"""The demo's chat page."""

import time
from importlib.resources import files
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from django.conf import settings
from django.template import Context, Engine

from thaipo.demo.scenes import ENGLISH, SCENES, THAI, Stage
from thaipo.simulator.chats import Posted, Said
from thaipo.simulator.phrasebook import ENGLISH_TO_THAI, PARAGRAPH
from thaipo.simulator.stack import Stack

HERE = Path(__file__).parent
STATIC = {
    "htmx.js": files("django_htmx") / "static/django_htmx/htmx-2.min.js",
    "console.css": files("consoles") / "static/consoles/console.css",
    "icon.svg": files("consoles") / "static/consoles/icon.svg",
    "chat.css": HERE / "chat.css",
}

settings.configure(USE_I18N=False)
templates = Engine(dirs=[str(HERE)])


class ChatPage:
    def __init__(self, stack: Stack) -> None:
        self.stack = stack
        self.stage = Stage(stack.simulator)
        self.app = web.Application(middlewares=[only_from_this_page])
        self.app.add_routes(
            [
                web.get("/", self.page),
                web.get("/transcript", self.transcript),
                web.get("/static/{name}", self.static),
                web.post("/say", self.say),
                web.post(r"/scenes/{number:\d}", self.play),
            ]
        )

    async def page(self, request: web.Request) -> web.Response:
        phrases = {
            english: thai for english, thai in ENGLISH_TO_THAI.items() if english != PARAGRAPH
        }
        return render(
            "chat.html",
            console=f"{self.stack.url}/console/",
            upstream=self.stack.simulator.model.upstream,
            speakers={ENGLISH: list(phrases), THAI: list(phrases.values())},
            scenes=SCENES,
        )

    async def transcript(self, request: web.Request) -> web.Response:
        transcript = self.stage.chat.transcript
        if request.query.get("seen") == str(len(transcript)):
            return web.Response(status=204)
        return render("transcript.html", bubbles=[describe(bubble) for bubble in transcript])

    async def static(self, request: web.Request) -> web.FileResponse:
        if request.match_info["name"] not in STATIC:
            raise web.HTTPNotFound
        return web.FileResponse(str(STATIC[request.match_info["name"]]))

    async def say(self, request: web.Request) -> web.Response:
        form = await request.post()
        speaker, text = str(form.get("speaker")), str(form.get("text", ""))
        if speaker not in self.stage.chat.members or not text.strip():
            raise web.HTTPBadRequest
        await self.stage.deliver(self.stage.write(speaker, text))
        return web.Response(status=204)

    async def play(self, request: web.Request) -> web.Response:
        if (number := int(request.match_info["number"])) >= len(SCENES):
            raise web.HTTPNotFound
        await SCENES[number].play(self.stage)
        return web.Response(status=204)


@web.middleware
async def only_from_this_page(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Another site cannot set this header, and so cannot spend the visitor's model key."""
    is_local = request.url.host in ("127.0.0.1", "localhost")
    if not is_local or (request.method == "POST" and "HX-Request" not in request.headers):
        raise web.HTTPForbidden
    return await handler(request)


def describe(bubble: Said | Posted) -> dict[str, object]:
    clock = time.strftime("%H:%M:%S", time.localtime(bubble.at))
    if isinstance(bubble, Posted):
        byline = f"ThaiPo · {clock} · {bubble.route}"
        return {"side": "bot", "byline": byline, "text": bubble.text, "quoting": bubble.quoting}
    side = "right" if bubble.speaker == ENGLISH else "left"
    return {"side": side, "byline": f"{bubble.speaker} · {clock}", "text": bubble.text}


def render(template: str, **context: object) -> web.Response:
    html = templates.get_template(template).render(Context(context))
    return web.Response(text=html, content_type="text/html")
