"""Print smsim's error on measured launches: `python -m validation.score [GLOB...]`."""

import argparse

from validation.scoring import Score, by_group, launches, mean_error, score_all


def line(score: Score) -> str:
    measured, simulated = score.instructions
    return (
        f"{score.name:36} card {score.cycles[0]:8} smsim {score.cycles[1]:8} {score.error:+7.1%}"
        f"  instructions {simulated / measured - 1:+6.2%}"
    )


def stall_line(score: Score) -> str:
    """The reasons that differ most, as shares of the card's stalls."""
    total = sum(measured for measured, _ in score.stalls.values())
    ranked = sorted(score.stalls.items(), key=lambda item: -abs(item[1][0] - item[1][1]))
    return "    " + ", ".join(
        f"{name} {a / total:.0%} → {b / total:.0%}" for name, (a, b) in ranked[:4]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'sm.*gemm*'")
    parser.add_argument("--sets", default="base,wide")
    parser.add_argument("--gpu", default="h100")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--stalls", action="store_true", help="say which stall reasons differ")
    parser.add_argument(
        "--above", type=float, default=0, help="list only errors above this percentage"
    )
    args = parser.parse_args()
    chosen = launches(args.sets.split(","), args.patterns, args.gpu)
    scores = score_all(
        chosen, gpu=args.gpu, overrides=dict(each.split("=", 1) for each in args.set)
    )
    for score in scores:
        if 100 * abs(score.error) >= args.above:
            print(line(score), *([stall_line(score)] if args.stalls else []), sep="\n")
    for name in args.sets.split(","):
        for group, members in by_group([each for each in scores if each.set == name]).items():
            worst = max(abs(each.error) for each in members)
            mean = mean_error(members)
            print(f"{name} {group}: mean {mean:.1%}, worst {worst:.0%} of {len(members)}")


if __name__ == "__main__":
    main()
