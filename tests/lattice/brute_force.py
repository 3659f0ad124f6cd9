"""Random lattices, and every path through them, one by one."""

import torch


def random_problem(seed, batch, steps, longest, size, width, *, density=0.5, scale=1.0):
    """Float64 inputs. Every sentence has a path, and some arcs run past a sentence's end."""
    rng = torch.Generator().manual_seed(seed)
    hidden = scale * torch.randn(batch, steps, width, generator=rng, dtype=torch.float64)
    weight = torch.randn(size, width, generator=rng, dtype=torch.float64) / width**0.5
    arcs = torch.randint(size, (batch, steps, longest), generator=rng)
    arcs[:, :, 1:][torch.rand(batch, steps, longest - 1, generator=rng) > density] = -1
    lengths = torch.randint(1, steps + 1, (batch,), generator=rng)
    lengths[0] = steps
    return hidden, weight, arcs, lengths


def all_paths(present, length, start=0):
    """Each path of one sentence, as a list of (t, k); ``present[t][k]`` says if that arc exists."""
    if start == length:
        yield []
        return
    for k, exists in enumerate(present[start][: length - start]):
        if exists:
            yield from ([(start, k), *rest] for rest in all_paths(present, length, start + k + 1))


def enumerated_loss(hidden, weight, arcs, lengths, *, label_smoothing=0.0):
    losses = []
    for log_probs, ids, length in zip(
        (hidden @ weight.T).log_softmax(2), arcs, lengths, strict=True
    ):
        paths = [torch.tensor(path).T for path in all_paths((ids >= 0).tolist(), int(length))]
        scores = torch.stack([log_probs[t, ids[t, k]].sum() for t, k in paths])
        uniform = torch.stack([log_probs[t].mean(1).sum() for t, _ in paths])
        smooth = (scores.softmax(0).detach() * uniform).sum()
        losses.append(-(1 - label_smoothing) * scores.logsumexp(0) - label_smoothing * smooth)
    return torch.stack(losses)
