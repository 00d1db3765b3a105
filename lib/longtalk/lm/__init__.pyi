import longtalk.core.prompts

from .cache import ResultCache as ResultCache
from .checkpoint import Checkpoint as Checkpoint
from .decoding import Decoding as Decoding
from .decoding import Generator as Generator
from .endpoint import Endpoint as Endpoint
from .model import LanguageModel as LanguageModel
from .model import chat_model as chat_model
from .model import scoring_model as scoring_model
from .prompts import Prompt as Prompt
from .prompts import continuation as continuation

build_prompt = longtalk.core.prompts.build_prompt
