// A stack, with the source around the frame that is chosen in it.

function describeFrame(frame) {
  const place = frame.file && `${frame.file.split("/").pop()}:${frame.line}`;
  if (!frame.module) return `${place} in ${frame.function}`;
  if (!frame.function) return `${frame.module}+0x${frame.offset.toString(16)}`;
  return `${frame.function} (${place || frame.module})`;
}

function excerptAt(excerpts, frame) {
  return excerpts.find(({ file, first, lines }) =>
    file === frame.file && frame.line >= first && frame.line < first + lines.length);
}

function sourceView(excerpts, frame) {
  const LINES_AROUND = 5;
  const excerpt = excerptAt(excerpts, frame);
  const heading = make("code.faint", { title: frame.file ?? frame.module }, describeFrame(frame));
  if (!excerpt) return [heading, make("p.faint", "The report has no source for this frame.")];
  const lines = excerpt.lines.map((text, index) => {
    const number = excerpt.first + index;
    return Math.abs(number - frame.line) <= LINES_AROUND &&
      make(number === frame.line ? "div.here" : "div", make("span", `${number}`), text);
  });
  return [heading, make("div.source", { tabindex: 0, role: "group", "aria-label": "Source" }, lines)];
}

// The program's own native code if that is what runs, else its own Python code, else whatever has source.
function frameToShow(excerpts, { python, native }) {
  const interpreter = native.findIndex((frame) => frame.function?.includes("_PyEval_EvalFrame"));
  const frames = [...native.slice(0, interpreter < 0 ? undefined : interpreter).filter((frame) => frame.own),
                  ...python.filter((frame) => frame.own), ...python, ...native];
  return frames.find((frame) => excerptAt(excerpts, frame)) || frames[0];
}

function stackView(excerpts, stack) {
  const first = frameToShow(excerpts, stack);
  if (!first) return make("p.faint", "No stack was recorded here.");
  const source = make("div"), buttons = [];
  const choose = (frame, button) => {
    source.replaceChildren(...sourceView(excerpts, frame));
    markCurrent(buttons, button);
  };
  const list = (title, frames, open) => frames.length > 0 &&
    make("details", open ? { open: "" } : {}, make("summary", `${title}, innermost first`), frames.map((frame) => {
      const button = make(`button.choice.frame${frame.own ? ".own" : ""}`, { click: () => choose(frame, button) },
                          describeFrame(frame));
      buttons.push(button);
      return button;
    }));
  const view = make("div", source, list("Python stack", stack.python, true),
                    list("Native stack", stack.native, first.module));
  choose(first, buttons[[...stack.python, ...stack.native].indexOf(first)]);
  return view;
}

