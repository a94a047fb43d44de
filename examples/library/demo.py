"""Start an ordinary FastAPI service in another process, and call it by its URL alone."""

import re
import subprocess
import sys
from datetime import date
from pathlib import Path

from pydantic import BaseModel

import agora

sender = agora.Sender()


class Book(BaseModel):
    id: int
    title: str


class Loan(BaseModel):
    due_on: date


@sender.task
def search_books(author: str) -> list[Book]:
    """List an author's books."""


@sender.task
def borrow_book(book_id: int, member: str, starts_on: date) -> Loan:
    """Take a book home."""


def show(url: str) -> None:
    books = search_books("Austen", target=url)
    print("By Austen:", " and ".join(book.title for book in books))
    loan = borrow_book(books[0].id, "ann", date(2030, 3, 1), target=url)
    print(f"{books[0].title} is due back on {loan.due_on:%d %B}")
    try:
        borrow_book(books[0].id, "bob", date(2030, 3, 2), target=url)
    except agora.TaskError as error:
        print(f"A coded error, {error.code}: {error.details['detail']}")


if __name__ == "__main__":
    command = [sys.executable, str(Path(__file__).with_name("service.py")), "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            banner = server.stdout.readline()
            print(banner, end="")
            show(re.search(r"http://\S+", banner)[0])
        finally:
            server.terminate()
