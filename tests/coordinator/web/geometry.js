// What page.py measures in the browser.

const all = (selector) => [...document.querySelectorAll(selector)];
const boxOf = (element) => element.getBoundingClientRect();
const holds = (box, { x, y }) => x > box.left + 1 && x < box.right - 1 && y > box.top && y < box.bottom;
const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

// Whether all of it is on the screen, neither scrolled away nor covered.
function isInView(selector) {
  const [element] = all(selector);
  if (!element) return false;
  const { left, right, top, bottom } = boxOf(element);
  const shows = (x, y) => element.contains(document.elementFromPoint(x, y));
  return [left + 6, right - 6].every((x) => shows(x, top + 6) && shows(x, bottom - 6));
}

function faultsOfGraph() {
  const things = all(".node, .edge text").map((element) => ({ name: element.textContent, box: boxOf(element) }));
  const faults = things.flatMap((a, index) =>
    things.slice(0, index).flatMap((b) => (overlap(a.box, b.box) ? [`${a.name} covers ${b.name}`] : [])),
  );
  const [sheet] = all(".sheet").map(boxOf);
  for (const path of all(".edge path")) {
    const [length, toScreen] = [path.getTotalLength(), path.getScreenCTM()];
    for (let along = 0; along < length; along += 5) {
      const point = path.getPointAtLength(along).matrixTransform(toScreen);
      const crossed = things.find(({ box }) => holds(box, point));
      if (crossed) faults.push(`an edge crosses ${crossed.name}`);
      if (!holds(sheet, point)) faults.push("an edge leaves the drawing");
    }
  }
  return [...new Set(faults)];
}

function faultsOfPage() {
  const isCut = (element) => element.scrollWidth > element.clientWidth + 1;
  const cut = all("html, .name, .node *, .notice, .script, .chart, .scroll:has(.stacks)").filter(isCut);
  const zoneless = all("td, dd, .alert").filter(({ textContent }) => /^[\d -]*\d\d:\d\d:\d\d$/.test(textContent));
  return [
    ...cut.map((element) => `too wide: ${element.tagName} ${element.textContent.slice(0, 60)}`),
    ...zoneless.map(({ textContent }) => `no zone: ${textContent}`),
    ...faultsOfGraph(),
  ];
}
