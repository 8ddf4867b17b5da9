"""Calls the public functions as a client in another language does: in SQL, without pgmind's Python."""

import json
from contextlib import nullcontext

import psycopg

from pgmind import errors

ONE_ROW = {"store", "get", "why_not", "update_memory"}
ONE_VALUE = {
    "forget",
    "forget_space",
    "restore",
    "register_agent",
    "time_window",
    "supersede_memory",
    "retract_memory",
}


class SqlCaller:
    """Stands in for `pgmind.Mind`, on a connection whose rows are named tuples."""

    def __init__(self, conn, space, key=None):
        self.conn, self.space, self.key = conn, space, key

    def using(self, key):
        return SqlCaller(self.conn, self.space, key)

    def store_many(self, items, **named):
        return self.call("store_many", json.dumps(list(items)), **named)

    def store_messages(self, messages, *values, **named):
        return self.call("store_messages", json.dumps(messages), *values, **named)

    def forget_space(self, space):
        return self.call("forget_space", space=space)

    def __getattr__(self, function_name):
        return lambda *values, **named: self.call(function_name, *values, **named)

    def call(self, function_name, *values, **named):
        named = {"space": self.space} | named
        placeholders = ["%s"] * len(values) + [f"{name} => %s" for name in named]
        try:
            with self.conn.transaction() if self.key else nullcontext():
                if self.key:
                    self.conn.execute("select pgmind.login(%s)", [self.key])
                query = f"select * from pgmind.{function_name}({', '.join(placeholders)})"
                rows = self.conn.execute(query, [*values, *named.values()]).fetchall()
        except psycopg.Error as error:
            raise errors.translate(error) from error
        if function_name in ONE_VALUE:
            return rows[0][0]
        return next(iter(rows), None) if function_name in ONE_ROW else rows
