"""The models of agent frameworks, for `model=`. Each imports its framework when it is made."""

from agora.toolformers._camel import CamelToolformer
from agora.toolformers._langchain import LangChainToolformer

__all__ = ["CamelToolformer", "LangChainToolformer"]
