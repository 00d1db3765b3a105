"""Run the `paper` profile end to end, with stand-ins for its models, corpora and endpoint.

    python tests/paper_rehearsal.py FOLDER [NOTEBOOK ...]

Only names are replaced, so every size, dtype and hyperparameter is the profile's own. The numbers
mean nothing. It fails unless each notebook finishes, and goes on from what FOLDER holds.

Each large model and the Japanese encoder become one random layer of the same family and window, and
that encoder also serves BERTScore. The small English encoders are the real ones. GPT-4o becomes a
server on loopback with canned answers. It needs the `test` extra, and is too slow for the suite.
"""

import argparse
import json
import os
import random
import re
import sys
import threading
import warnings
from contextlib import chdir
from dataclasses import replace
from http.server import ThreadingHTTPServer
from pathlib import Path
from unittest.mock import patch

import torch
import transformers as tf
import yaml
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

import longtalk as lt
from command import Kernel
from longtalk import runner
from longtalk.analysis.select import select_replies
from longtalk.corpora.formats import share
from longtalk.files import bundled, replacing_folder
from longtalk.report.page import Folders, Outcome
from paper_models import CONFIGS, settings
from servers import Handler, asked, completion

ENCODER = "cl-tohoku/bert-base-japanese-whole-word-masking"
TEMPLATE = "{% for m in messages %}{{ m.role }}\n{{ m.content }}</s>{% endfor %}assistant\n\n"
WORDS = (
    ["昨日は", "今朝は", "週末は", "去年は", "夜は"],
    ["友達と", "一人で", "家族と", "犬と", "先生と"],
    ["公園で", "駅で", "海で", "家で", "山で"],
    ["走りました。", "歌いました。", "食べました。", "本を読みました。", "休みました。"],
)


def write_corpora(folder):
    """The bundled sample, cut short, stands for LoCoMo and SHARE. The Japanese is drawn by lot."""
    (folder / "locomo").mkdir()
    for path in sorted(bundled("data/sample").glob("*.yaml"))[:4]:
        talk = yaml.safe_load(path.read_text("utf-8"))
        talk["sessions"] = talk["sessions"][:2]
        talk["questions"] = [q for q in talk["questions"] if max(q["evidence"]) < "D3"]
        (folder / "locomo" / path.name).write_text(yaml.safe_dump(talk))

    sample = lt.load("sample")
    for part, episodes in {"train": sample[:2], "valid": sample[2:3], "test": sample[3:4]}.items():
        kept = 6 if part != "train" else 3
        cut = [replace(episode, sessions=episode.sessions[:kept]) for episode in episodes]
        share.write(cut, folder / "share" / f"{part}.json")

    (folder / "real_persona_chat").mkdir()
    rng = random.Random(0)
    for number in range(30):
        pair = [f"A{number // 3}", f"B{number // 3}"]
        lines = [
            {
                "interlocutor_id": pair[place % 2],
                "text": "".join(map(rng.choice, WORDS)),
                "timestamp": f"2023-01-{number + 1:02}T10:0{place}:00",
            }
            for place in range(6)
        ]
        dialogue = {"dialogue_id": number, "interlocutors": pair, "utterances": lines}
        (folder / "real_persona_chat" / f"{number}.json").write_text(json.dumps(dialogue))


def small_tokenizer(template):
    texts = [u.line for episode in lt.load("sample") for u in episode.utterances]
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        vocab_size=2000,
        special_tokens=["<s>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    core.train_from_iterator(texts + [word for words in WORDS for word in words] * 50, trainer)
    core.post_processor = processors.TemplateProcessing(
        template, special_tokens=[("<s>", 0), ("</s>", 1)]
    )
    core.decoder = decoders.ByteLevel()
    marks = {"bos_token": "<s>", "cls_token": "<s>"} | dict.fromkeys(
        ["eos_token", "sep_token", "pad_token"], "</s>"
    )
    return tf.TokenizersBackend(tokenizer_object=core, chat_template=TEMPLATE, **marks)


def random_model(real, tokenizer, seed):
    """One layer, in the family of the real one and with its window."""
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 16}
    sizes |= {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 1}
    sizes |= {"max_position_embeddings": real.max_position_embeddings, "initializer_range": 0.2}
    config = type(real)(**{key: size for key, size in sizes.items() if hasattr(real, key)})
    torch.manual_seed(seed)
    if config.model_type == "bert":
        return tf.AutoModel.from_config(config)
    model = tf.AutoModelForCausalLM.from_config(config)
    # It then ends most replies within some dozens of tokens.
    model.get_output_embeddings().weight.data[tokenizer.eos_token_id] *= 2.5
    return model


def write_models(folder):
    causal, encoding = small_tokenizer("<s> $A"), small_tokenizer("<s> $A </s>")
    for seed, (name, real) in enumerate(CONFIGS.items()):
        tokenizer = encoding if name == ENCODER else causal
        random_model(real, tokenizer, seed).save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)

    # Random weights select replies only by luck, and 05_locomo_select stops if there are none.
    episodes, values = lt.load(folder / "locomo"), settings()["05_locomo_select"]
    causal.save_pretrained(folder / "selector")
    for seed in range(100):
        model = random_model(CONFIGS[values["model"]], causal, seed)
        model.get_output_embeddings().weight.data *= 3
        model.save_pretrained(folder / "selector")
        lm = lt.LanguageModel(folder / "selector", dtype=values["dtype"], cache=False, scheduler="")
        with warnings.catch_warnings(action="ignore"):
            if select_replies(episodes, lm, evidence=False)["selected"].sum() >= 3:
                return
    sys.exit("No random model selects three replies.")


def write_profile(folder):
    names = {name: str(folder / "stand-ins" / name) for name in CONFIGS}
    profile = {
        notebook: {key: names.get(str(value), value) for key, value in values.items()}
        for notebook, values in settings().items()
    }
    for notebook, values in profile.items():
        if "bertscore_model" in values:
            values["bertscore_model"] = names[ENCODER]
        if notebook != "13_build_dataset":  # It reads the bundled screenplay.
            values["data"] = str(folder / "stand-ins" / values.get("data", "locomo"))
    profile["05_locomo_select"]["model"] = str(folder / "stand-ins/selector")
    profile["14_speed"]["session"] = 2  # the last that the stand-in has
    (folder / "paper.yaml").write_text(yaml.safe_dump(profile))
    return runner.load_profile(str(folder / "paper.yaml"))


def answer(body):
    """Something that each of the modules and the judge can read."""
    prompt = "\n".join(message["content"] for message in body["messages"])
    rng = random.Random(f"{prompt} {body.get('seed')}")
    if "worth remembering" in prompt:
        speaker = re.findall(r"^(.+?): \S", asked(body), re.MULTILINE)[-1]
        return completion(f"persona of {speaker}: {speaker} owns {rng.randrange(99)} boats.")
    choices = {
        "You rate conversations": ["0", "1", "2", "3"],
        "Decide what to do": ["add", "prune", "duplicate 1", "revise 1: It has changed."],
        "Choose the memories": ["1", "none"],
        "separate facts": [f"- There are {rng.randrange(99)} boats."],
    }
    fitting = (answers for sign, answers in choices.items() if sign in prompt)
    return completion(rng.choice(next(fitting, ["They talked about boats.", "They fell out."])))


def rehearse(folder, notebooks):
    """The names of the notebooks that did not finish."""
    if not (folder / "stand-ins").exists():
        with replacing_folder(folder / "stand-ins") as new:
            write_corpora(new)
            write_models(new)
    profile, folders = write_profile(folder), Folders(folder, "paper")
    launch = "jupyter_client.provisioning.local_provisioner.launch_kernel"
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, chdir(folder):
        server.bodies, server.logins, server.answer = [], [], answer
        threading.Thread(target=server.serve_forever, daemon=True).start()
        os.environ["OPENAI_BASE_URL"] = f"http://127.0.0.1:{server.server_port}/v1"
        os.environ.update(OPENAI_API_KEY="none", no_proxy="127.0.0.1", LONGTALK_SCHEDULER="")
        os.environ["LONGTALK_CACHE"] = str(folder / "cache")
        jobs = runner.plan(runner.choose(notebooks or list(profile.sections)), profile, {}, folders)
        with patch(launch, Kernel):
            runner.run_jobs(jobs, folders)
        server.shutdown()
    names = [job.notebook.name for job in jobs]
    return [name for name in names if Outcome.load(folders, name).status != "finished"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("notebooks", nargs="*", help="by default, all")
    given = parser.parse_args()
    tf.logging.disable_progress_bar()
    given.folder.mkdir(parents=True, exist_ok=True)
    if unfinished := rehearse(given.folder.resolve(), given.notebooks):
        sys.exit(f"Not finished: {', '.join(unfinished)}")
