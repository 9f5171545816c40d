// Builds the page's elements. Whatever comes from the program goes in as a text node, and never as markup.

// make("p.faint", {title: "…"}, "text", child): the attributes are optional, and empty children are left out.
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (typeof value === "function") element.addEventListener(name, value);
      else element.setAttribute(name, value);
    }
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

function markCurrent(elements, chosen) {
  for (const element of elements) {
    if (element === chosen) element.setAttribute("aria-current", "true");
    else element.removeAttribute("aria-current");
  }
}

// Where the clipboard is not allowed, the text is left selected.
function commandLine(command) {
  const code = make("code", command);
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(code);
    target.textContent = await navigator.clipboard?.writeText(command).then(() => "Copied", () => "") || "Selected";
  };
  return make("div.command", code, make("button.tool", { click: copy }, "Copy"));
}

