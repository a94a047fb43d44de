"""A lending library, as an ordinary FastAPI service. It has never heard of Agora.

Run it to serve on port 8000, or on the port that you give.
"""

import socket
import sys
from datetime import date, timedelta

import uvicorn
from fastapi import FastAPI, HTTPException
from pydantic import BaseModel

app = FastAPI(title="Library")


class Book(BaseModel):
    id: int
    title: str
    author: str
    year: int


class LoanRequest(BaseModel):
    member: str
    startsOn: date


class Loan(BaseModel):
    member: str
    dueOn: date


BOOKS = [
    Book(id=1, title="Emma", author="Jane Austen", year=1815),
    Book(id=2, title="Persuasion", author="Jane Austen", year=1817),
    Book(id=3, title="Middlemarch", author="George Eliot", year=1871),
]
loans: dict[int, Loan] = {}


@app.get("/books", operation_id="searchBooks")
def search_books(author: str = "") -> list[Book]:
    """List the books, or those of one author."""
    return [book for book in BOOKS if author in book.author]


@app.get("/books/{bookId}", operation_id="getBookById")
def get_book(bookId: int) -> Book:
    """Get one book."""
    for book in BOOKS:
        if book.id == bookId:
            return book
    raise HTTPException(404, "There is no such book.")


@app.post("/books/{bookId}/loans", operation_id="borrowBook", status_code=201)
def borrow_book(bookId: int, request: LoanRequest) -> Loan:
    """Lend a book for three weeks."""
    book = get_book(bookId)
    if book.id in loans:
        raise HTTPException(409, f"{book.title} is on loan.")
    loans[book.id] = Loan(member=request.member, dueOn=request.startsOn + timedelta(weeks=3))
    return loans[book.id]


if __name__ == "__main__":
    port = int(sys.argv[1]) if sys.argv[1:] else 8000
    listener = socket.create_server(("127.0.0.1", port))
    print(f"A FastAPI service is at http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
