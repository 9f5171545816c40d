// The wait-for cycle of a deadlock. It is open where the last lock's owner is gone.

function cycleView(cycle) {
  const closed = cycle.at(-1).held_by !== null;
  const edges = cycle.map((edge) => make("li",
    make("span.who", edge.thread), make("code.faint", edge.place),
    make("p.edge", "waits for ", make("b", edge.waits_for), `, held by ${edge.held_by ?? "a thread that is gone"}`)));
  return make("section.panel", make("h2", closed ? "Wait-for cycle" : "Waits for good"),
              make(closed ? "ol.cycle.closed" : "ol.cycle", edges));
}

