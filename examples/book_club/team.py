"""A book club's host, whose team has an agent of ours, an A2A agent and an OpenAPI service.

Start these, each in its own terminal, with `MODEL` set to a model's name:

    python examples/library/service.py
    python examples/book_club/critic.py
    python examples/book_club/team.py
    python examples/book_club/client.py "Borrow a good Jane Austen for Ann, from 2027-01-04."
"""

import os

import agora


def make_receiver(host_model, librarian_model, library_url, critic_url):
    librarian = agora.Agent(
        "librarian",
        does="finds books in the library, and borrows them",
        model=librarian_model,
        tools=agora.openapi.RemoteServer(library_url).tools(),
        tool_policy=agora.ToolPolicy(ask=["borrowBook"]),
    )
    host = agora.Agent(
        "host",
        does="Chooses and borrows books for a book club.",
        instructions="Ask the librarian about the library, and the critic which book is good.",
        model=host_model,
        team=[librarian, agora.RemoteAgent(critic_url, "critic")],
    )
    receiver = agora.Receiver(name="Book club")
    receiver.add(host)
    return receiver


if __name__ == "__main__":
    model = os.environ["MODEL"]
    receiver = make_receiver(model, model, "http://localhost:8000", "http://localhost:8001")
    agora.ReceiverServer(receiver).run()
