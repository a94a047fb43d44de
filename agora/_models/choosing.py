"""From the `model=` setting to a model."""

from agora._errors import setting_error
from agora._models.base import Model

ModelSetting = str | Model


def as_model(setting: ModelSetting) -> Model:
    if isinstance(setting, Model):
        return setting
    if isinstance(setting, str) and setting:
        from agora._models.openai_model import OpenAIModel

        return OpenAIModel(setting)
    raise setting_error(f"model must be a model's name or an agora.Model, not {setting!r}.")
