// The page's style and its script. Without the script, only the sorting of tables is lost.
#pragma once

#include <string_view>

namespace cgleash::report {

// The colours are told apart by people with any colour vision.
constexpr std::string_view page_style = R"css(
:root { color-scheme: light dark; --paper: #fff; --card: #f4f5f7; --ink: #1c1f23; --faint: #565d66; --rule: #d9dce1;
  --blue: #0072b2; --orange: #e69f00; --red: #c8400a; --purple: #7a4fa3; --grey: #8a9099 }
@media screen and (prefers-color-scheme: dark) {
  :root { --paper: #15181c; --card: #20242a; --ink: #e8eaed; --faint: #a9b0b9; --rule: #3a4048;
    --blue: #56b4e9; --orange: #d99a1c; --red: #ff8557; --purple: #c29be8 } }
* { box-sizing: border-box }
body { margin: 0 auto; max-width: 68rem; padding: 1.25rem 1rem 2rem; background: var(--paper); color: var(--ink);
  font: 15px/1.45 system-ui, Helvetica, Arial, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 1.6rem }
h2 { margin: 1.9rem 0 .6rem; font-size: 1.15rem }
h3, p { margin: .3rem 0 }
h3 { font-size: 1rem }
.faint, .key, small { color: var(--faint) }
.actions, .groups { display: grid; gap: .75rem; margin: 0; padding: 0 }
.actions { grid-template-columns: repeat(auto-fit, minmax(min(17rem, 100%), 1fr)); list-style: none; counter-reset: action }
.actions li, .groups figure { margin: 0; padding: .6rem .85rem; border-radius: 6px; background: var(--card) }
.actions li { border-top: 3px solid var(--blue) }
.actions h3::before { counter-increment: action; content: counter(action) ". " }
.groups { grid-template-columns: repeat(auto-fill, minmax(min(18rem, 100%), 1fr)) }
.scatter { display: block; width: 100%; max-width: 24rem }
.unit { white-space: nowrap }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .45rem; border-bottom: 1px solid var(--rule); text-align: right; white-space: nowrap }
tr > :first-child { min-width: 8rem; padding-left: 0; text-align: left; white-space: normal }
#groups { width: 100%; font-size: .9rem }
#groups td:nth-child(2) { min-width: 8rem; width: 20% }
#groups svg { display: block }
th button { all: unset; cursor: pointer }
th button:focus-visible { outline: 2px solid var(--blue) }
th[aria-sort=ascending] button::after { content: " \2191" }
th[aria-sort=descending] button::after { content: " \2193" }
.key span { display: inline-block; margin-right: 1rem }
.key svg { margin-right: .3rem; vertical-align: -1px }
svg text { fill: var(--faint); font-size: 12px }
svg path { fill: none; stroke-linecap: round }
.grid { stroke: var(--rule) }
.equal { stroke: var(--faint); stroke-dasharray: 4 4 }
.dots { stroke: var(--blue); stroke-width: 5 }
.few { opacity: .4 }
.bound { stroke: var(--purple); stroke-width: 1.5 }
.killed { stroke: var(--red); stroke-width: 2 }
.needed { fill: var(--blue) }
.unused { fill: var(--orange) }
.own { fill: var(--red) }
.outside { fill: var(--purple) }
.unexplained { fill: var(--grey) }
@media print {
  :root { color-scheme: light }
  body { max-width: none; padding: 0; font-size: 10pt }
  .actions, .groups { grid-template-columns: repeat(3, 1fr) }
  .actions li, .groups figure { border: 1px solid var(--rule); background: none }
  .scroll { overflow: visible }
  #groups { font-size: 7.5pt }
  #groups td:nth-child(2), tr > :first-child { min-width: 5rem }
  th, td { padding: .15rem .25rem }
  h2, .key { break-after: avoid }
  li, figure, tr, .calendar { break-inside: avoid } }
)css";

// A cell's data-sort is its number, or empty if it is unknown. Those come last in either order.
constexpr std::string_view page_script = R"js(
for (const heading of document.querySelectorAll("thead th")) {
  heading.addEventListener("click", () => {
    const column = heading.cellIndex, was = heading.getAttribute("aria-sort");
    const rising = was ? was === "descending" : column === 0;
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
    const body = heading.closest("table").tBodies[0];
    body.append(...[...body.rows].sort((first, second) => {
      const a = first.cells[column], b = second.cells[column];
      const order = column === 0 ? a.textContent.localeCompare(b.textContent, undefined, {numeric: true})
                                 : a.dataset.sort - b.dataset.sort;
      return (a.dataset.sort === "") - (b.dataset.sort === "") || (rising ? order : -order);
    }));
  });
}
)js";

}  // namespace cgleash::report
