import agora
from tests.support import fails


def test_a_model_that_returns_plain_text_is_told_what_to_return():
    class Terse(agora.Model):
        def complete(self, request):
            return "Hello"

    with fails("model_error", "must return an agora.ModelReply, not a str"):
        agora.TaskSchemaGenerator(Terse()).from_text("Add two numbers.")
