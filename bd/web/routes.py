"""The board's addresses, and how a request becomes a page or a change."""

from __future__ import annotations

import mimetypes
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import (
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
)
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from bd import BdError, Tracker
from bd.errors import Contention, NotFound, Refused, RemoteError, StorageError
from bd.web import actions, columns, editor, fleet, needs, pages, review
from bd.web.guard import Guard, local_address, same_secret
from bd.web.notices import Notice
from bd.web.site import Site
from bd.web.templating import Query, templates

Context = dict[str, object]
# What a template needs, from the Tracker and the parameters of the address.
PageContent = Callable[[Tracker, Mapping[str, str]], Context]
Handler = Callable[["Visit"], Response]

_NOTICE_COOKIE = "bd-notice"
_MOST_FIELDS = 1000
_STATUSES = {NotFound: 404, Contention: 409, RemoteError: 502, StorageError: 500}


class Visit:
    """One request. Its methods use the Tracker, so they run off the event loop."""

    def __init__(self, site: Site, request: Request, form: dict[str, str]) -> None:
        self.site = site
        self.request = request
        self.form = form
        # Only the path can name the issue that a page is about.
        self.given = {**request.query_params, "id": "", **request.path_params}
        self.address = local_address(f"{request.url.path}?{request.url.query}".rstrip("?"))
        # The page's script sets this to `poll`, or to `send` around a form.
        self._script = request.headers.get("x-script")

    @property
    def is_scripted(self) -> bool:
        return bool(self._script)

    def show(
        self,
        template: str,
        view: PageContent,
        error: BdError | None = None,
        warnings: Sequence[Notice] = (),
    ) -> Response:
        """A page. After a refusal it says why, and its forms hold what was typed."""
        reader = self.site.reader
        if self.given["id"] and not (self.is_scripted or self.site.read_only):
            with suppress(BdError):  # a peer's issue, or one whose fault the page tells
                reader.mark_seen(self.given["id"])
        with reader.batch_reads():
            # The state comes first, so that a change made in the meantime is not missed.
            context: Context = {"state": self.site.state()}
            context["needs_count"] = needs.count(self.site.needs_reader)
            context |= view(reader, self.given)
        if error:
            notice = Notice.of(error, offers_force=self.form.get("form") in actions.FORCIBLE)
            return self._render(template, context, [notice, *warnings], _status_of(error))
        return self._render(template, context, [*warnings], 200)

    def fail(self, error: BdError) -> Response:
        return self._render("error.html", {"error": error, "state": None}, [], _status_of(error))

    def check_writable(self) -> None:
        if self.site.read_only:
            raise Refused(
                "This board is read-only", "Run `bd serve` without --read-only.", code="forbidden"
            )

    def write(self, change: Callable[[Tracker], str | Notice]) -> list[Notice]:
        self.check_writable()
        if not same_secret(self.form.get("token", ""), self.site.form_token):
            raise Refused(
                "The form came from another board or an earlier token, so nothing was changed",
                "If you sent it, send it again.",
                code="forbidden",
            )
        return self.site.write(change)

    def go(self, address: str, notices: Sequence[Notice]) -> Response:
        # A script cannot see where a redirect leads without following it.
        response = RedirectResponse(local_address(address), 204 if self._script else 303)
        key = self.site.keep(list(notices))
        response.set_cookie(_NOTICE_COOKIE, key, max_age=60, httponly=True, samesite="strict")
        return response

    def _render(
        self, template: str, context: Context, notices: list[Notice], status: int
    ) -> Response:
        if self._script != "poll":
            notices += self.site.collect(self.request.cookies.get(_NOTICE_COOKIE, ""))
        html = templates.get_template(template).render(
            site=self.site,
            address=self.address,
            query=Query(self.request.query_params),
            now=self.site.reader.now(),
            notices=notices,
            typed=self.form,
            is_scripted=self.is_scripted,
            **context,
        )
        return HTMLResponse(html.encode(errors="backslashreplace"), status)


def make_app(site: Site) -> Starlette:
    # Windows' registry may call scripts plain text, which browsers then refuse to run.
    mimetypes.add_type("text/javascript", ".js")

    def answer(handler: Handler, visit: Visit) -> Response:
        try:
            return handler(visit)
        except BdError as error:
            return visit.fail(error)

    def route(path: str, handler: Handler, *methods: str) -> Route:
        async def endpoint(request: Request) -> Response:
            visit = Visit(site, request, await _read_form(request))
            return await run_in_threadpool(answer, handler, visit)

        return Route(path, endpoint, methods=methods)

    def waiting(*_: object) -> Context:
        return needs.gather(site.needs_reader)

    log = partial(fleet.log, is_allowed=not site.read_only)

    def missing(request: Request, _: Exception) -> Response:
        return Visit(site, request, {}).fail(NotFound("There is no such page"))

    return Starlette(
        routes=[
            route("/", _page("board.html", columns.board), "GET"),
            route("/issues", _page("list.html", columns.listing), "GET"),
            route("/graph", _page("graph.html", pages.graph), "GET"),
            route("/fleet", _page("fleet.html", fleet.overview), "GET"),
            route("/needs-you", _page("needs.html", waiting), "GET", "POST"),
            route("/issues/{id}", _page("issue.html", pages.issue), "GET", "POST"),
            route("/issues/{id}/review", _review, "GET", "POST"),
            route("/issues/{id}/review/colours", _colours, "GET"),
            route("/issues/{id}/log", _page("log.html", log), "GET"),
            route("/issues/{id}/edit", _edit, "GET", "POST"),
            route("/new", _edit, "GET", "POST"),
            route("/suggestions", _suggest, "GET"),
            route("/sync", _sync, "POST"),
            route("/version", lambda _: PlainTextResponse(site.state().version), "GET"),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        ],
        middleware=[Middleware(Guard, site.access_token, site.allow_remote)],
        exception_handlers={404: missing},
    )


async def _read_form(request: Request) -> dict[str, str]:
    if request.method != "POST":
        return {}
    if not request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
        raise HTTPException(415, "Send the form as application/x-www-form-urlencoded.")
    try:
        text = (await request.body()).decode()
        fields = parse_qsl(
            text, keep_blank_values=True, errors="strict", max_num_fields=_MOST_FIELDS
        )
    except ValueError:
        raise HTTPException(400, f"Send at most {_MOST_FIELDS} fields, in UTF-8.") from None
    # Browsers send every line break as CRLF.
    return {name: value.replace("\r\n", "\n") for name, value in fields}


def _status_of(error: BdError) -> int:
    if error.code == "forbidden":
        return 403
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)


def _page(template: str, view: PageContent) -> Handler:
    """A page whose forms are posted back to it."""

    def handle(visit: Visit) -> Response:
        if visit.request.method != "POST":
            return visit.show(template, view)
        try:
            notices = visit.write(lambda tracker: actions.perform(tracker, visit.form))
        except BdError as error:
            return visit.show(template, view, error)
        return visit.go(visit.address, notices)

    return handle


def _review(visit: Visit) -> Response:
    refusal = None
    if visit.request.method == "POST":
        try:
            notices = visit.write(lambda tracker: actions.perform(tracker, visit.form))
            return visit.go("/needs-you", notices)
        except BdError as error:
            refusal = error
    found, warnings = review.read(visit.site, visit.given["id"], is_opening=not visit.is_scripted)
    return visit.show("review.html", lambda *_: found, refusal, warnings)


def _colours(visit: Visit) -> Response:
    return JSONResponse(review.colours(visit.site, visit.given["id"]))


def _edit(visit: Visit) -> Response:
    visit.check_writable()
    if visit.request.method != "POST":
        return visit.show("editor.html", editor.opened)
    draft = editor.Draft(visit.given["id"], visit.form)
    try:
        notices = visit.write(draft.save)
    except BdError as error:
        return visit.show("editor.html", draft.refused, error)
    return visit.go(f"/issues/{draft.issue_id}", notices)


def _suggest(visit: Visit) -> Response:
    return JSONResponse(pages.suggestions(visit.site.reader, visit.given))


def _sync(visit: Visit) -> Response:
    try:
        notices = visit.write(visit.site.sync)
    except BdError as error:
        if _status_of(error) == 403:
            raise
        notices = [Notice.of(error)]
    return visit.go(visit.form.get("back", "/"), notices)
