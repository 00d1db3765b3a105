import os
import signal
from contextlib import contextmanager, suppress
from functools import cache

import pytest
from hypothesis import HealthCheck, settings

import longtalk as lt
from longtalk.corpora.formats.locomo import DOWNLOAD
from longtalk.files import corpus_folders

pytest_plugins = ["servers"]
SMOL = "HuggingFaceTB/SmolLM2-135M"
# A background job inherits an ignored Ctrl-C, and the tests that send one would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Tests neither read nor fill the user's result cache, and use a GPU only by name."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LONGTALK_CACHE", os.fspath(tmp_path_factory.mktemp("cache")))
        patch.setenv("LONGTALK_DEVICE", "cpu")
        yield


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """Makes a folder with a random-weight model of some kind, and SmolLM2's tokenizer."""
    import torch
    import transformers as tf

    tokenizer = tf.AutoTokenizer.from_pretrained(SMOL)
    # Large weights make attention sharp, so that a wrong mask or position shows in the scores.
    common = {
        "vocab_size": len(tokenizer),
        "bos_token_id": 0,
        "eos_token_id": 0,
        "initializer_range": 0.3,
        "hidden_size": 16,
        "num_hidden_layers": 2,
    }
    attention = {"num_attention_heads": 4, "max_position_embeddings": 2048}
    mlp = attention | {"intermediate_size": 32}
    grouped = mlp | {"num_key_value_heads": 2}
    configs = {
        "llama": (tf.LlamaConfig, grouped),
        "qwen2": (
            tf.Qwen2Config,
            grouped | {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1},
        ),
        "gpt2": (tf.GPT2Config, attention | {"scale_attn_by_inverse_layer_idx": True}),
        "neox": (tf.GPTNeoXConfig, mlp | {"num_attention_heads": 2}),
        "gemma2": (
            tf.Gemma2Config,
            grouped
            | {
                "head_dim": 8,
                "sliding_window": 5,
                "query_pre_attn_scalar": 4,
                "attn_logit_softcapping": 2.0,
            },
        ),
        "mistral": (tf.MistralConfig, grouped | {"sliding_window": 12}),
        "mamba": (tf.MambaConfig, {"state_size": 4}),
        "bloom": (tf.BloomConfig, {"n_head": 2}),
        "hybrid": (tf.Lfm2Config, grouped | {"layer_types": ["conv", "full_attention"]}),
        "dynamic_rope": (
            tf.LlamaConfig,
            grouped
            | {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}},
        ),
    }

    @cache
    def make(kind="llama"):
        family, options = configs[kind]
        torch.manual_seed(0)
        folder = tmp_path_factory.mktemp(kind)
        tf.AutoModelForCausalLM.from_config(family(**common | options)).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def tiny(tiny_model):
    return lt.LanguageModel(tiny_model("llama"), device="cpu")


@pytest.fixture(scope="session")
def smol():
    return lt.LanguageModel(SMOL, device="cpu")


@pytest.fixture(scope="session")
def sample():
    return lt.load("sample")


@pytest.fixture(scope="session")
def locomo():
    if not any((folder / DOWNLOAD.path).is_file() for folder in corpus_folders()):
        pytest.skip("LoCoMo is not on disk; set LONGTALK_DATA")
    with pytest.warns(UserWarning, match="Reading locomo"):
        return lt.load("locomo")


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The folder of a random-weight sentence encoder that normalises, with MiniLM's tokenizer."""
    import torch
    import transformers as tf
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Normalize

    bare, folder = tmp_path_factory.mktemp("bert"), tmp_path_factory.mktemp("encoder")
    tokenizer = tf.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    config = tf.BertConfig(vocab_size=len(tokenizer), num_hidden_layers=1, **sizes)
    tf.BertModel(config).save_pretrained(bare)
    tokenizer.save_pretrained(bare)
    encoder = SentenceTransformer(str(bare), device="cpu")
    encoder.append(Normalize())
    encoder.save(str(folder), create_model_card=False)
    return str(folder)


@pytest.fixture
def models_used(monkeypatch):
    """What a run would be told of the models from now on."""
    used = []
    monkeypatch.setattr(
        "longtalk.usage.listener", lambda kind, details: kind == "models" and used.append(details)
    )
    return used


@pytest.fixture
def killed_at():
    """Within it, training dies in that step. It yields the steps that were finished."""
    from torch.optim.optimizer import register_optimizer_step_pre_hook

    @contextmanager
    def killing(step):
        done = []

        def begin(optimizer, *_):
            due = 1 + max((int(own["step"]) for own in optimizer.state.values()), default=0)
            if due == step:
                raise KeyboardInterrupt
            done.append(due)

        with register_optimizer_step_pre_hook(begin), suppress(KeyboardInterrupt):
            yield done

    return killing


def pytest_collection_modifyitems(items):
    """The notebooks take as long as all else, so one process begins with them."""
    items.sort(key=lambda item: item.path.parent.name != "notebooks")
