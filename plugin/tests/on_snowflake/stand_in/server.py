"""Serves fakesnow on a loopback port, with what statements.py and strictness.py teach it.

It runs in fakesnow's own environment, since fakesnow pins its own sqlglot: `python server.py PORT`.
If STAND_IN_LOG names a file, each statement that it refuses is written there.
"""

import json
import logging
import os
import sys
import threading
import warnings
from importlib import import_module

import uvicorn
from fakesnow.cursor import FakeSnowflakeCursor
from snowflake.connector.errors import ProgrammingError
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route
from statements import Account, Session

# The package has a function of the same name.
server = import_module("fakesnow.server")
_LOG = logging.getLogger("stand_in")
_ACCOUNT = Account()
_ONE_AT_A_TIME = threading.RLock()
_execute = FakeSnowflakeCursor.execute


def execute(cursor, command, *_, **__):
    with _ONE_AT_A_TIME:
        try:
            cursor._conn.session.run(command, cursor, lambda sql: _execute(cursor, sql, server=True))
        except Exception as error:
            _LOG.debug("%s\nwas refused: %s\n", command, error)
            if isinstance(error, ProgrammingError):
                raise
            raise ProgrammingError(f"{type(error).__name__}: {error}", errno=100000, sqlstate="22000") from error
    return cursor


async def log_in(request):
    response = await server.login_request(request)
    connection = server.sessions[json.loads(response.body)["data"]["token"]]
    connection.session = Session(_ACCOUNT, connection, request.query_params.get("roleName", "BUILDER").upper())
    return response


async def query(request):
    if server.to_token(request) not in server.sessions:
        return _failure("390111", "Session no longer exists.  New login required to access the service.")
    try:
        response = await server.query_request(request)
    except Exception:
        _LOG.exception("fakesnow crashed")
    else:
        if response.status_code == 200:
            return response
    # The client would retry a status of 500 for ever.
    return _failure("000603", "The stand-in crashed.")


def _failure(code, message):
    return JSONResponse({"data": {}, "code": code, "message": message, "success": False})


async def end_session(request):
    if request.query_params.get("delete") and (connection := server.sessions.pop(server.to_token(request), None)):
        connection.close()
    return JSONResponse({"success": True})


async def end_sessions_of_dbt(request):
    for token, connection in list(server.sessions.items()):
        if connection.session.role != "TESTER":
            server.sessions.pop(token).close()
    return JSONResponse({})


if __name__ == "__main__":
    FakeSnowflakeCursor.execute = execute
    # The server parses a statement only to report its type, and would refuse some that are taught.
    server.parse_one = Session.parse_leniently
    server.shared_fs.create_schema_on_connect = False
    logging.basicConfig(filename=os.environ.get("STAND_IN_LOG", os.devnull), format="%(message)s")
    warnings.simplefilter("ignore")
    for name in ("sqlglot", "fakesnow.server"):
        logging.getLogger(name).setLevel(logging.ERROR)
    _LOG.setLevel(logging.DEBUG)
    routes = [
        Route("/session/v1/login-request", log_in, methods=["POST"]),
        Route("/queries/v1/query-request", query, methods=["POST"]),
        Route("/session", end_session, methods=["POST"]),
        Route("/end-sessions-of-dbt", end_sessions_of_dbt, methods=["POST"]),
    ]
    uvicorn.run(Starlette(routes=[*routes, *server.routes]), host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
