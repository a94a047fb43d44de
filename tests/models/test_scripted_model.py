from agora.testing import ScriptedModel
from tests.support import fails


def test_a_script_for_an_unknown_purpose_is_refused_with_the_known_ones():
    with fails("invalid_setting", "'maping'.*mapping"):
        ScriptedModel(maping={"match": None})
