"""The pages that a browser asks for."""

from flask import Blueprint, request

from monitor.errors import MonitorError
from monitor.outputs.account.build import account_of
from monitor.outputs.account.overview import overview_of
from monitor.outputs.account.question import NotNow, Question, parse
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

    @routes.errorhandler(MonitorError)
    def refuse(error: MonitorError) -> tuple[str, int]:
        refresh = 5 if isinstance(error, NotNow) else None
        return render("refusal.html", reason=str(error), refresh=refresh), status_of(error)

    return routes
