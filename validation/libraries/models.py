"""A GPT-2 training step and a ViT's inference, from Hugging Face's `transformers`.

The weights are random and repeat, so that a capture is small. In the small models, every sample of
a batch is the same too. `models.py --graph NAME` prints the seconds that a replay of the step's
CUDA graph takes, and the case `NAME_graph` is one such replay. It has more launches, since
`transformers` makes masks in a graph that it otherwise skips.
"""

import sys

import torch
import transformers
from harness import data, indices, replay_of, replay_seconds, run

TILE = 8


def with_repeating_weights(model):
    for weight in model.cuda().parameters():
        if weight.dim() > 1:
            weight.data.copy_(data(*weight.shape, dtype=torch.float32) * 0.02)
    return model


def with_tiled_weights(model):
    """Each matrix repeats a random tile, so activations, gradients and the optimiser's state repeat
    too. Its products then add up in step, and are scaled to keep their usual size."""
    for weight in model.cuda().parameters():
        if weight.dim() > 1:
            rows, columns = weight.shape
            tile = torch.randn(TILE, TILE).cuda() * 0.02 * (TILE / min(rows, columns)) ** 0.5
            weight.data.copy_(tile.repeat(rows // TILE + 1, columns // TILE)[:rows])
    return model


def gpt2_model(**sizes):
    config = transformers.GPT2Config(
        resid_pdrop=0, embd_pdrop=0, attn_pdrop=0, use_cache=False, **sizes
    )
    return transformers.GPT2LMHeadModel(config).train()


def gpt2(batch, tokens, **sizes):
    model = with_repeating_weights(gpt2_model(**sizes))
    return training(model, indices(tokens, model.config.vocab_size).repeat(batch, 1))


def gpt2_124m(batch, tokens):
    model = with_tiled_weights(gpt2_model())
    return training(model, indices(batch * tokens, model.config.vocab_size).view(batch, tokens))


def training(model, text):
    """Forward and backward in bf16 under autocast, then AdamW."""
    optimiser = torch.optim.AdamW(model.parameters(), capturable=True)

    def step():
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            loss = model(text, labels=text).loss
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def vit(batch, **sizes):
    config = transformers.ViTConfig(num_labels=1000, **sizes)
    model = with_repeating_weights(transformers.ViTForImageClassification(config)).half().eval()
    images = data(1, 3, 224, 224, dtype=torch.float16).repeat(batch, 1, 1, 1)
    return torch.no_grad()(lambda: model(images).logits)


MODELS = {
    "gpt2": lambda: gpt2(8, 128, n_layer=2, n_embd=192, n_head=3, n_positions=128, vocab_size=1024),
    "vit": lambda: vit(8, num_hidden_layers=2),
    "gpt2_124m": lambda: gpt2_124m(2, 512),
}


if __name__ == "__main__":
    if sys.argv[1:2] == ["--graph"]:
        for name in sys.argv[2:]:
            print(name, replay_seconds(MODELS[name]()), flush=True)
    else:
        graphs = {f"{name}_graph": lambda m=make: replay_of(m()) for name, make in MODELS.items()}
        run({name: (lambda step: step(), make) for name, make in (MODELS | graphs).items()})
