"""The least time in which a vendor's quota lets one account upgrade its clusters.

The calls are those that the vendor's documents and Kratchet's promises require, whatever an adapter
makes. A cluster has two pools of two nodes, and takes one hop. It is read once for the plan, again
before each write, and once more after the last, since one read can both prove a step and clear the
next. Whatever a whole region or account shares, such as tokens and version lists, counts as free.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Bucket:
    name: str
    burst: int
    per_second: float
    # For each cluster, by purpose.
    calls: dict[str, int]

    def seconds_for(self, clusters: int) -> float:
        return max(0, clusters * sum(self.calls.values()) - self.burst) / self.per_second

    def __str__(self) -> str:
        calls = ", ".join(f"{count} {purpose}" for purpose, count in self.calls.items())
        return f"{self.name}: {self.burst} at once, then {self.per_second:g} a second. {calls}"


DIGITALOCEAN_CALLS = {"cluster reads": 4, "lists of offers": 2, "credentials": 1, "write": 1}
BUCKETS = {
    # `provisioningState` tells how work has ended, so no operation has to be read. The buckets of
    # a single cluster or pool never bind.
    "aks": [
        Bucket(
            "AKS's other calls, in one region",
            60,
            1,
            {"upgrade profile": 1, "kubeconfig": 1, "pool reads, as the bodies of PUTs": 2},
        ),
        Bucket("Resource Manager's reads", 250, 25, {"cluster reads": 5, "of the calls above": 4}),
        Bucket("Resource Manager's writes", 200, 10, {"PUTs": 3}),
    ],
    # One write moves the whole cluster, and it takes two reads in a row to confirm the end. The
    # offers are read for the plan and before the write.
    "digitalocean": [
        Bucket(f"A token's calls in {period}", calls, calls / seconds, DIGITALOCEAN_CALLS)
        for period, calls, seconds in (("a minute", 250, 60), ("an hour", 5000, 3600))
    ],
    # The cluster resource includes cluster access. Only the operation shows a failure.
    "gke": [
        Bucket("Reads", 600_000, 10_000, {"cluster reads": 5, "operation reads": 3}),
        Bucket("Writes", 600, 10, {"PUTs": 3}),
    ],
    # Reading a cluster takes five calls: itself, the lists of its groups and its add-ons, and each
    # group. Insights are refreshed and read for the plan, and before the control plane moves.
    "eks": [
        Bucket(
            "Kratchet's own default, as AWS publishes no quota",
            40,
            9,
            {
                "in five cluster reads": 25,
                "starts and polls of an insights refresh": 4,
                "insight lists": 2,
                "writes": 3,
                "update reads": 3,
            },
        )
    ],
    # One write moves the whole cluster. Only the nodes show whether it is idle, and the simulator
    # lists four in two pages. There is no operation to read, so it takes two polls in a row to
    # confirm the end.
    "ovh": [
        Bucket(
            "Kratchet's own default, as OVH publishes no quota",
            9,
            0.8,
            {"cluster reads": 4, "pages of nodes": 8, "pool list": 1, "kubeconfig": 1, "write": 1},
        )
    ],
    # Reading a cluster takes three calls: itself, its pools and its nodes. It takes two reads in a
    # row to confirm the end of each step.
    "scaleway": [
        Bucket(
            "Kratchet's own default, as Scaleway publishes no quota",
            4,
            10,
            {"in eight cluster reads": 24, "lists of offers": 2, "kubeconfig": 1, "writes": 3},
        )
    ],
}
