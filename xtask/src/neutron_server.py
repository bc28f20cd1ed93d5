"""Serves OpenStack Neutron's API on a loopback port, from SQLite. Arguments: PORT

Its files are in the working folder, so a later run there finds the same data.
"""

import configparser
import multiprocessing
import os
import sys
import threading
from collections.abc import Iterable
from pathlib import Path
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

HOME = Path.cwd()
DATABASE = HOME / "neutron.db"
SETTINGS = {
    # No Keystone, message bus, agent or Nova is there to talk to.
    "DEFAULT": {
        "api_paste_config": f"{sys.prefix}/etc/neutron/api-paste.ini",
        "auth_strategy": "noauth",
        "core_plugin": "ml2",
        "dhcp_agent_notification": "false",
        "notify_nova_on_port_data_changes": "false",
        "notify_nova_on_port_status_changes": "false",
        "rpc_workers": "0",
        "state_path": str(HOME),
        "transport_url": "fake:/",
    },
    "database": {"connection": f"sqlite:///{DATABASE}", "sqlite_synchronous": "false"},
    "ml2": {"project_network_types": "local", "type_drivers": "local"},
    "oslo_concurrency": {"lock_path": str(HOME)},
}


class Server(ThreadingMixIn, WSGIServer):
    """A thread for each connection, so that an idle one blocks no other."""

    daemon_threads = True
    request_queue_size = 128


def create_tables() -> None:
    """Neutron's migrations do not run on SQLite, so the tables come from its models."""
    from neutron.db.migration.models import head
    from sqlalchemy import create_engine

    draft = DATABASE.with_suffix(".draft")
    head.get_metadata().create_all(create_engine(f"sqlite:///{draft}"))
    draft.rename(DATABASE)


def main(port: int) -> None:
    settings = configparser.ConfigParser(interpolation=None)
    settings.read_dict(SETTINGS)
    with (HOME / "neutron.conf").open("w") as file:
        settings.write(file)
    os.environ["OS_NEUTRON_CONFIG_DIR"] = str(HOME)
    os.environ["OS_NEUTRON_CONFIG_FILES"] = "neutron.conf"

    if not DATABASE.exists():
        # Importing every model changes how Neutron starts, so another process does it.
        creation = multiprocessing.get_context("fork").Process(target=create_tables)
        creation.start()
        creation.join()
        if creation.exitcode != 0:
            sys.exit("cannot create Neutron's tables")

    from neutron.wsgi.api import application

    sqlite_turn = threading.Lock()

    def one_at_a_time(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        with sqlite_turn:
            return list(application(request, respond))

    make_server("127.0.0.1", port, one_at_a_time, Server).serve_forever()


if __name__ == "__main__":
    # Neutron takes whatever is left on the command line for its own.
    main(int(sys.argv.pop()))
