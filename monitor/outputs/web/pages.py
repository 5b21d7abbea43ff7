"""The pages that a browser asks for."""

from flask import Blueprint, request

from monitor.errors import MonitorError
from monitor.outputs.account.build import account_of
from monitor.outputs.account.overview import overview_of
from monitor.outputs.account.question import NotNow, Question, parse
from monitor.outputs.incidents.accounts import Filter, Identified, list_incidents, look_up
from monitor.outputs.web.desk import Desk, status_of
from monitor.outputs.web.render import render


def pages(desk: Desk) -> Blueprint:
    routes = Blueprint("pages", __name__)

    @routes.get("/")
    def overview() -> str:
        return render("overview.html", overview=desk.answer(overview_of), refresh=60)

    @routes.get("/model")
    def model() -> str:
        return render("model.html", account=desk.answer(account_of, parse(Question, request.args)))

    @routes.get("/incidents")
    def incidents() -> str:
        asked = {key: text for key, text in request.args.items() if key in Filter.model_fields}
        found = desk.answer(list_incidents, parse(Filter, asked))
        return render("incidents.html", found=found, asked=asked)

    @routes.get("/incident")
    def incident() -> str:
        asked = parse(Identified, {"id": request.args.get("id", "")})
        return render("incident.html", account=desk.answer(look_up, asked))

    @routes.errorhandler(MonitorError)
    def refuse(error: MonitorError) -> tuple[str, int]:
        refresh = 5 if isinstance(error, NotNow) else None
        return render("refusal.html", reason=str(error), refresh=refresh), status_of(error)

    return routes
