import pytest

from examples.conformance.receiver import make_receiver
from tests.conformance.tampering import Faulty, with_fault


@pytest.fixture
def serve_faulty(cleanup):
    """Serve the conformance receiver with a fault between it and the network."""

    def start(fault: Faulty, **options):
        server = with_fault(make_receiver(**options), fault)
        return cleanup.enter_context(server.start(port=0)).url

    return start
