// Text becomes nodes here. Nothing is ever parsed as HTML.

/** `tag.class`, with children that are nodes or text. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const set = Object.assign;

/** Shows the characters that could hide or reorder part of a command. */
export const visible = (text) =>
  text.replace(/(?![\n\t]|\r\n)[\p{Cc}\p{Cf}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

/** Pairs each line with its kind. `--- x` is a removed line unless the rest of a header follows it. */
export function diffLines(text) {
  const lines = visible(text).replace(/\n$/, "").split("\n");
  const isHeader = (at) => ["--- ", "+++ ", "@@"].every((start, nth) => lines[at + nth]?.startsWith(start));
  const isMeta = (line, at) => /^(@@|diff |\\)/.test(line) || isHeader(at) || isHeader(at - 1);
  return lines.map((line, at) => [isMeta(line, at) ? "meta" : { "+": "add", "-": "cut" }[line[0]] ?? "same", line]);
}

export const diff = (text) => h("pre.diff", diffLines(text).map(([kind, line]) => h(`span.${kind}`, line || " ")));

/** A mark inside a path, a glob or a sum opens nothing. An address may hold brackets in pairs. */
const INLINE = new RegExp([
  /(?<![:\\]|\\\w{1,99})\\(?<escaped>[*_`|~#])/,
  /(?<ticks>`+)(?<code>.{1,999}?)\k<ticks>/,
  /(?<![\w*/.])(?<mark>\*{1,3}|_|~~)(?![\s*_/,]|\.\w+[^\w*])(?<marked>.{1,999}?)(?<![\s/*])\k<mark>(?![\w*/]|\.\w)/,
  /!?\[(?<label>(?:[^[\]]|\[[^[\]]{0,99}\]){1,300})\]\((?<target>https?:(?:[^\s()]|\([^\s()]{0,99}\)){1,999})\)/,
  /(?<bare>https?:\/\/(?:[^\s<>()[\]]{0,99}?(?:[\w/]|\([^\s<>()]{0,99}\)|\[[^\s<>[\]]{0,99}\]))+)/,
].map((it) => it.source).join("|"), "g");

function inline(text) {
  const nodes = [];
  let from = 0;
  for (const found of text.matchAll(INLINE)) {
    const { escaped, code, mark, marked, label, target, bare } = found.groups;
    const href = target ?? bare;
    nodes.push(text.slice(from, found.index), escaped ?? (
      code ? h("code", code)
      : href ? set(h("a", label ?? bare), { href, title: href, target: "_blank", rel: "noreferrer" })
      : h(mark == "~~" ? "del" : mark[1] ? "strong" : "em", inline(marked))));
    from = found.index + found[0].length;
  }
  return [...nodes, text.slice(from)];
}

/** A bar in code, or after a backslash, belongs to its cell. */
const cellsOf = (row) => row.trim()
  .replace(/(`+).{1,999}?\1|\\\|/g, (kept) => kept.replace(/\\?\|/g, "\0"))
  .replace(/^\||\|$/g, "").split("|").map((cell) => cell.trim().replaceAll("\0", "|"));

const ITEM = /^ {0,3}(?:[-*+]|(\d{1,9})[.)]) +/;
const OPENS = /^\s*(```|~~~|#{1,6} |>|[-*+] |\d+[.)] |\|)/;

/** An unfinished construct is shown as far as it has come. */
export function markdown(text, depth = 0) {
  const lines = text.split("\n"), nodes = [];
  let at = 0, found;
  const take = (test) => {
    const from = at;
    while (at < lines.length && test(lines[at])) at++;
    return lines.slice(from, at);
  };
  const inner = (lines) => markdown(lines.join("\n"), depth + 1);
  if (depth > 8) return [text];
  while (at < lines.length) {
    const line = lines[at++];
    if ((found = /^\s*(`{3,}|~{3,})(\w*)/.exec(line))) {
      const code = take((next) => !next.trim().startsWith(found[1])).join("\n");
      nodes.push(found[2] == "diff" ? diff(code) : h("pre", code));
      at++;
    } else if ((found = /^(#{1,6}) (.*)/.exec(line))) {
      nodes.push(h(found[1].length < 3 ? "h2" : "h3", inline(found[2])));
    } else if (/^([-*_])\1{2,}\s*$/.test(line)) {
      nodes.push(h("hr"));
    } else if (line[0] == ">") {
      nodes.push(h("blockquote", inner([line, ...take((next) => next[0] == ">")].map((it) => it.replace(/^> ?/, "")))));
    } else if ((found = ITEM.exec(line))) {
      const tag = found[1] ? "OL" : "UL", indent = new RegExp(`^ {1,${found[0].length}}`);
      if (nodes.at(-1)?.tagName != tag) nodes.push(set(h(tag), { start: found[1] }));
      const rest = take((next) => !next || next.startsWith("  ")).map((it) => it.replace(indent, ""));
      const item = nodes.at(-1).appendChild(h("li", inner([line.slice(found[0].length), ...rest])));
      // A list may have 1 for every number.
      if (found[1] > 1) item.value = found[1];
    } else if (line.includes("|") && /^[ |:]*-[ |:-]*$/.test(lines[at] ?? "")) {
      const row = (tag, cells) => h("tr", cellsOf(cells).map((it) => h(tag, inline(it))));
      at++;
      nodes.push(h("table", row("th", line), take((next) => next.includes("|")).map((it) => row("td", it))));
    } else if (line.trim()) {
      nodes.push(h("p", inline([line, ...take((next) => next.trim() && !OPENS.test(next))].join("\n"))));
    }
  }
  return nodes;
}
