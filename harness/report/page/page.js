// The page: a list of targets and failures, and the one that is chosen from it.

const report = JSON.parse(document.getElementById("data").textContent);
let timeline; // of the failure that is shown

function labelOf(target) {
  return target.variant ? `${target.name}/${target.variant}` : target.name;
}

function facts(...items) {
  return make("div.row.facts", items.map((item) => item && (item instanceof Node ? item : make("span", item))));
}

function badgeOf({ target, failure }) {
  if (failure) return failure.ignored ? make("span.badge", "ignored") : make("span.badge.bad", failure.kind);
  if (target.skipped) return make("span.badge", "not tested");
  const warned = report.strict && target.warnings.length > 0;
  return make(target.as_expected ? "span.badge.good" : "span.badge.bad", warned ? "warned" : "clean");
}

function headlineOf({ target, failure }) {
  return failure?.headline ?? (target.skipped ? "Not tested" : `No failure in ${count(target.runs, "run")}`);
}

function notesView(target, ...more) {
  const notes = [...more, target.skipped, ...target.notes.map(({ summary }) => summary), target.note].filter(Boolean);
  return notes.length + target.warnings.length > 0 && make("section.panel",
    notes.length > 0 && [make("h2", "Notes"), notes.map((note) => make("p", note))],
    target.warnings.length > 0 && make("h2", "Warnings"),
    target.warnings.map(({ kind, summary }) => make("p", make("b", `${kind}: `), summary)));
}

// An audit's pairs of methods. A pair is the same in either order, so only one half is drawn.
function matrixView({ methods }) {
  if (!methods) return null;
  const results = new Map(methods.pairs.map(({ first, second, result }) => [`${first} ${second}`, result]));
  const marks = { untried: "", passed: "\u2713", "not-atomic": "!", failed: "\u2717" };
  const triples = (methods.triples ?? []).filter(({ result }) => result !== "untried");
  const cell = (first, second) => {
    const result = results.get(`${first} ${second}`) ?? "untried";
    return make(`td.${result}`, { title: `${first} and ${second}: ${result}` }, marks[result]);
  };
  return make("section.panel", make("h2", "Methods on two threads"),
    make("div.scrolls", make("table.matrix",
      methods.called.map((name, row) => make("tr", make("th", `${name} ${row + 1}`),
        methods.called.slice(0, row + 1).map((other) => cell(other, name)))),
      make("tr", make("th"), methods.called.map((name, column) => make("th", { title: name }, `${column + 1}`))))),
    make("p.faint", "\u2713 passed, ! not atomic, \u2717 failed, empty not tried"),
    triples.length > 0 && [make("h2", "Methods on three threads"), triples.map(({ first, second, third, result }) =>
      make("p", `${marks[result]} ${first}, ${second} and ${third}`))],
    methods.uncalled.length > 0 && make("p", `Could not call: ${methods.uncalled.join(", ")}`));
}

function coverageView(target) {
  const figures = [[target.runs, "run"], [target.schedules, "distinct schedule"], [target.threads, "thread"],
                   [target.collection_sites, "collection site"]];
  const tested = !target.skipped, hasNote = (kind) => target.notes.some((note) => note.kind === kind);
  return [
    tested && make("div.figures", figures.map(([number, noun]) =>
      make("div.panel", make("b", number.toLocaleString("en")), `${noun}${number === 1 ? "" : "s"}`))),
    notesView(target, tested && target.expect === "failure" && "A failure was expected.",
      tested && !target.choices && !target.chaos_runs && !hasNote("one-thread") &&
        "There was nothing to interleave: no two threads could ever run at once.",
      tested && `${count(target.finalized_runs, "run")} went through exit. A clean campaign is evidence, and no proof.`,
      target.why_cold && !hasNote("cold") &&
        `Each run was a new process, because ${target.why_cold} at the snapshot.`),
  ];
}

function replayView(failure) {
  const forces = `${count(failure.preemptions, "preemption")} and ${count(failure.collections, "collection")}`;
  const how = failure.replay_tries
    ? `Chaos mode, so statistical: ${failure.replay_hits} of ${failure.replay_tries} replays failed.`
    : `It forces ${forces}; ${failure.confirmed ? "confirmed" : "NOT confirmed"} by a new process.`;
  return [failure.command && [make("h2", "Replay"), commandLine(failure.command), make("p.faint", how)],
          failure.script_command && [make("h2", "Script"), commandLine(failure.script_command)]].filter(Boolean);
}

function summaryView(failure) {
  const window = failure.race?.window;
  const causes = [failure.cause, window && `The window is in ${window.function}, from ${window.from} to ${window.to}.`,
                  failure.unstressed && "It fails with nothing forced, so it needs no rare schedule."];
  const cause = causes.some(Boolean) ? [make("h2", "Cause"), causes.map((text) => text && make("p", text))] : [];
  const panels = failure.cycle.length ? [[...cause, ...replayView(failure)]] : [cause, replayView(failure)];
  return make("div.columns", panels.map((parts) => parts.length > 0 && make("section.panel", parts)),
              failure.cycle.length > 0 && cycleView(failure.cycle));
}

// What a thread does at a position: its own event there, or else the state that it is in.
function describeChoice(model, position, lane) {
  const moment = model.moment(position), state = model.spanAt(lane.states, position), own = moment.lane === lane;
  const last = lane.moments[firstWhere(lane.moments, (at) => at > position) - 1];
  const stack = own ? moment.stack : state?.stack || (state && last !== undefined ? model.moment(last).stack : 0);
  return {
    title: [lane.name, own ? moment.text : state?.text ?? "is not in the trace here"],
    notes: [own && moment.kind === "forced" && "forced by gilstress",
            model.spanAt(lane.gil, position) && "holds the GIL",
            model.spanAt(lane.collection, position) && "in a collection", `step ${moment.step.toLocaleString("en")}`,
            `${moment.microseconds / 1000} ms of virtual time`],
    stack: model.stack(stack),
  };
}

function storyLine(line) {
  const parts = [make("span.number", `${line.number}`),
    make("span", make("b", line.thread), ` ${line.action}`, line.forced && make("span.badge.forced", "forced"),
         make("small", line.place))];
  if (line.position < 0) return make(`div.line${line.style}`, parts);
  return make(`button.choice.line${line.style}`, { click: () => timeline.choose(line.position) }, parts);
}

function failureView(target, failure) {
  const model = failure.timeline && new Model(failure.timeline);
  const details = make("section.panel.details", { "aria-live": "polite" });
  const lines = failure.story.map((line, index) => {
    const forced = line.position >= 0 && model.isForced(line.position), last = index === failure.story.length - 1;
    return { ...line, forced, number: index + 1, style: last ? ".fatal" : forced ? ".forced" : "" };
  });
  const story = lines.map(storyLine);
  const explain = ({ title: [thread, action], notes, stack }, chosen) => {
    details.replaceChildren(make("h3", `${thread} ${action}`), make("p.faint", notes.filter(Boolean).join(" · ")),
                            stackView(failure.excerpts, stack));
    markCurrent([...story, ...threads, ...races.flat()], chosen);
  };
  const threads = failure.threads.map((thread, index) => {
    const choice = { title: [thread.name, `(${thread.state})`], notes: ["at the failure"], stack: thread };
    return make("button.choice.thread", { click: () => explain(choice, threads[index]) },
                make("b", thread.name), ` ${thread.state}`);
  });
  const races = failure.conflicts.map(({ what, allocation, accesses }) =>
    [allocation, ...accesses].filter(Boolean).map((access) => {
      const choice = { title: [access.thread, `${access.access}s ${what}`], notes: [], stack: access };
      const button = make("button.choice.access", { click: () => explain(choice, button) },
                          make("span", make("b", access.thread), ` ${access.access}s it `, make("small", access.where)));
      return button;
    }));
  timeline = model && new Timeline(model, lines, failure.timeline_note, (position, lane) =>
    explain(describeChoice(model, position, lane),
            story[lines.findIndex((line) => line.position === position && model.moment(position).lane === lane)]));

  // It opens at the last line that is in the program's own code.
  const placed = lines.filter(({ position }) => position >= 0);
  const last = placed.findLast(({ position }) =>
    frameToShow(failure.excerpts, model.stack(model.moment(position).stack))?.own) ?? placed.at(-1);
  if (timeline) timeline.choose(last?.position ?? model.length - 1);
  else threads[0]?.click();
  return [
    summaryView(failure),
    timeline ? timeline.element : make("p.faint", failure.timeline_note),
    make("div.columns",
      story.length + threads.length > 0 && make("section.panel",
        story.length > 0 && [make("h2", "What happened"), make("ol.story", story.map((line) => make("li", line)))],
        failure.race?.steps.length > 0 && [make("h2", "The accesses, in order"), failure.race.steps.map((step) =>
          make("p.step", make("b", step.thread), ` ${step.action} `, make("small", step.place)))],
        failure.conflicts.map(({ what, verified }, index) =>
          [make("h2", verified ? "Race" : "Possible race"), make("p", `On ${what}`), races[index]]),
        threads.length > 0 && [make("h2", "Stacks at the failure"), threads]),
      (timeline || threads.length > 0) && details),
    failure.script_text && make("section.panel", make("h2", "Script"), make("pre", failure.script_text)),
    notesView(target),
  ];
}

function show(entry) {
  const { target, failure } = entry;
  timeline = undefined;
  const race = failure?.race?.summary;
  const heading = make("div", make("h1", race ?? headlineOf(entry)), race && make("p", headlineOf(entry)),
    failure?.last_words && make("pre.last-words", failure.last_words),
    facts(badgeOf(entry), labelOf(target), target.python && `Python ${target.python}`,
      failure && `found on run ${failure.first_run.toLocaleString("en")} (${failure.first_seconds.toFixed(1)} s)`,
      failure?.count > 1 && `seen ${count(failure.count, "time")}`,
      failure && target.expect === "failure" && "as expected", failure && make("code", failure.fingerprint)));
  const parts = failure ? failureView(target, failure) : coverageView(target);
  document.getElementById("shown").replaceChildren(heading, ...[...parts, matrixView(target)].filter(Boolean));
  document.title = `${labelOf(target)}: ${headlineOf(entry)}`;
  timeline?.draw();
}

function start() {
  const entries = report.targets.flatMap((target) =>
    target.failures.length ? target.failures.map((failure) => ({ target, failure })) : [{ target }]);
  const failures = entries.filter(({ failure }) => failure && !failure.ignored);
  const runs = report.targets.reduce((sum, target) => sum + target.runs, 0);
  document.getElementById("top").append(make("div",
    report.gaps && make("p.notice", report.gaps),
    make("div.row", make("b", `gilstress ${report.version}`), make("span.faint",
      `${count(failures.length, "failure")} in ${count(runs, "run")} of ${count(report.targets.length, "target")}, ` +
      `${report.seconds.toFixed(1)} s, seed ${report.seed}`))));

  const buttons = entries.map((entry, index) => make("button.choice.row",
    { click: () => { markCurrent(buttons, buttons[index]); show(entry); } },
    badgeOf(entry), make("b", labelOf(entry.target)), headlineOf(entry)));
  if (entries.length > 1) {
    document.getElementById("contents").append(make("div", buttons));
    document.getElementById("contents").className = "panel";
  }
  const first = failures.find(({ target }) => !target.as_expected) ?? failures[0];
  buttons[Math.max(0, entries.indexOf(first))]?.click();
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => timeline?.draw());
}

start();
