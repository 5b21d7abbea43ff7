"""The pages that a browser asks for."""

from collections import Counter

from flask import Blueprint, request

from monitor.errors import MonitorError
from monitor.outputs.account.build import account_of
from monitor.outputs.account.overview import overview_of
from monitor.outputs.account.question import NotNow, Question, Selection, parse_known
from monitor.outputs.comparison.document import latest_comparison
from monitor.outputs.incidents.accounts import Filter, Identified, list_incidents, look_up
from monitor.outputs.web.address import Address
from monitor.outputs.web.desk import Desk, status_of
from monitor.outputs.web.render import render


def pages(desk: Desk) -> Blueprint:
    routes = Blueprint("pages", __name__)

    @routes.get("/")
    def overview() -> str:
        selection, every = parse_known(Selection, request.args), desk.answer(overview_of)
        part = selection.name.strip().casefold()
        named = [one for one in every.models if part in one.model.casefold()]
        return render(
            "overview.html",
            overview=every,
            selection=selection,
            counts=Counter(one.status.condition for one in named),
            shown=[one for one in named if selection.status in (None, one.status.condition)],
            refresh=60,
            health=desk.health,
        )

    @routes.get("/model")
    def model() -> str:
        question = parse_known(Question, request.args)
        account = desk.answer(account_of, question)
        comparison = desk.answer(latest_comparison, question.name, question.at)
        address = Address(account, question)
        return render("model.html", account=account, address=address, comparison=comparison)

    @routes.get("/incidents")
    def incidents() -> str:
        found = desk.answer(list_incidents, parse_known(Filter, request.args))
        return render("incidents.html", found=found, asked=request.args)

    @routes.get("/incident")
    def incident() -> str:
        asked = parse_known(Identified, request.args)
        return render("incident.html", account=desk.answer(look_up, asked))

    @routes.errorhandler(MonitorError)
    def refuse(error: MonitorError) -> tuple[str, int]:
        refresh = 5 if isinstance(error, NotNow) else None
        return render("refusal.html", reason=str(error), refresh=refresh), status_of(error)

    return routes
