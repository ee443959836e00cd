"""XProf files with known contents. Times are in microseconds."""

from profsweep.trace.model import Interner
from profsweep.trace.wire import Messages

KINDS = Messages(
    Space="1:Plane*:planes 4:string*:hosts",
    Plane="1:int64:id 2:string:name 3:Line*:lines 4:Entry*:events 5:Entry*:stat_names 6:Stat*:stats",
    Entry="1:int64:key 2:Name:value",
    Name="1:int64:id 2:string:name 4:string:shown",
    Line="1:int64:id 2:string:name 3:int64:start_ns 4:Event*:events",
    Event="1:int64:name 2:int64:offset_ps 3:int64:duration_ps 4:Stat*:stats",
    Stat="1:int64:key 3:uint64:number 4:int64:signed 7:uint64:reference",
)
SHAPE = "regs:32 static_shared:1024 dynamic_shared:2048 grid:20,5,1 block:128,2,1 occ_pct:100"


class Plane:
    def __init__(self, space, name, **facts):
        self.message = space.planes.add(id=len(space.planes) + 1, name=name)
        self.events, self.stats, self.lines = Interner(), Interner(), {}
        self._fill(self.message.stats, facts)

    def add(self, line, label, start, end, shown="", **stats):
        if line not in self.lines:
            self.lines[line] = self.message.lines.add(id=len(self.lines) + 1, name=line, start_ns=1000)
        times = {"offset_ps": round(start * 1e6), "duration_ps": round((end - start) * 1e6) or None}
        self._fill(self.lines[line].events.add(name=self.events[label, shown] + 1, **times).stats, stats)
        return self

    def _fill(self, stats, values):
        for name, value in values.items():
            own = {"reference": self.stats[value] + 1} if isinstance(value, str) else {"number": value}
            stats.add(key=self.stats[name] + 1, **own)

    def finish(self):
        for key, (name, shown) in enumerate(self.events, 1):
            self.message.events.add(key=key, value={"id": key, "name": name, "shown": shown})
        for key, name in enumerate(self.stats, 1):
            self.message.stat_names.add(key=key, value={"id": key, "name": name})


class XPlanes:
    """A host with one A100."""

    def __init__(self, host="node"):
        self.space, self.launches = KINDS.Space(hosts=[host]), 0
        self.host = Plane(self.space, "/host:CPU")
        self.gpu = Plane(self.space, "/device:GPU:0", core_count=108, compute_cap_major=8, compute_cap_minor=0)

    def launch(self, at, *kernels):
        """Each kernel is its start, its end, its name and its HLO instruction."""
        self.launches += 1
        own = {"correlation_id": self.launches, "kernel_details": SHAPE}
        self.host.add("python", kernels[0][2], at, at + 2, **own)
        for start, end, name, instruction in kernels:
            self.gpu.add("Stream #7(Compute)", name, start, end, hlo_op=instruction, hlo_module="jit_step", **own)
        return self

    def save(self, path):
        for plane in (self.host, self.gpu):
            plane.finish()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.space.SerializeToString())
        return path


def tile(source, target, copies):
    """A real trace so many times in a row, without the lines that XProf derives. Gives its number of events."""
    space, events = KINDS.Space.FromString(source.read_bytes()), 0
    length_ps = max(one.offset_ps + one.duration_ps for p in space.planes for line in p.lines for one in line.events)
    for plane in space.planes:
        ids = {entry.key for entry in plane.stat_names if entry.value.name == "correlation_id"}
        for line in list(plane.lines):
            if plane.name.startswith("/device:") and not line.name.startswith("Stream"):
                plane.lines.remove(line)
                continue
            once = list(line.events)
            for copy in range(1, copies):
                for event in once:
                    line.events.append(event)
                    line.events[-1].offset_ps += copy * length_ps
                    for stat in (stat for stat in line.events[-1].stats if stat.key in ids):
                        field = "number" if stat.HasField("number") else "signed"
                        setattr(stat, field, getattr(stat, field) + copy * 10**6)
            events += len(line.events)
    target.write_bytes(space.SerializeToString())
    return events
