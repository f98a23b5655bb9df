// The page's controls. A run's charts are drawn when it is first shown.

/** Make the buttons in `nav` a choice of one, and choose the first. */
function choice(nav, chosen) {
  const buttons = [...nav.children];
  const choose = (number) => {
    buttons.forEach((button, at) => button.setAttribute("aria-pressed", at === number));
    return chosen(number);
  };
  buttons.forEach((button, at) => button.addEventListener("click", () => choose(at)));
  return choose(0);
}

async function showWarps(section, warps) {
  const unpacked = async (name, Type) => rowsOf(await unpack(warps[name], Type), warps.slots.length);
  const stalls = await unpacked("stalls", Uint8Array);
  const pipes = await unpacked("pipes", Uint8Array);
  const instructions = await unpacked("instructions", Uint32Array);
  const texts = new TextDecoder().decode(await unpack(warps.texts, Uint8Array)).split("\n");
  const pipeKinds = data.pipes.map((name) => ({ name, colour: data.colours[name] }));
  const idle = pipeKinds.push({ name: "nothing", colour: theme.idle }) - 1;
  const inFlight = stalls.map((row, at) =>
    row.map((stall, cycle) => (stall === data.absent ? stall : Math.min(pipes[at][cycle], idle))),
  );
  const colourings = [[stalls, data.stalls], [inFlight, pipeKinds]];
  const [nav, chart, readout] = section.querySelectorAll("nav, .chart, .readout");
  section.hidden = false;
  await choice(nav, (number) => drawWarps(chart, warps, ...colourings[number]));
  chart.on("plotly_hover", ({ points: [{ pointNumber: [row, column] }] }) => {
    const where = `cycle ${grouped(warps.start + column)}, ${words.warp} slot ${warps.slots[row]}`;
    const reason = data.stalls[stalls[row][column]].name;
    readout.textContent = `${where}: ${reason} at ${texts[instructions[row][column]]}`;
  });
}

async function showBlocks(section, { cycles, blocks }) {
  const columns = rowsOf(await unpack(blocks.columns, Float64Array), 5);
  const part = columns[0].length < blocks.total ? `${grouped(columns[0].length)} of ` : "";
  const shown = `${part}${grouped(blocks.total)} ${words.block}s`;
  section.querySelector(".hint").textContent = `${shown}, from dark to light by number.`;
  section.hidden = false;
  await drawBlocks(section.querySelector(".chart"), cycles, columns);
}

const drawn = new Set();

async function showRun(number) {
  const sections = document.querySelectorAll(".run");
  const [section, run] = [sections[number], data.runs[number]];
  sections.forEach((each) => (each.hidden = each !== section));
  if (drawn.has(number)) return;
  drawn.add(number);
  await drawUtilisation(section.querySelector(".utilisation"), run);
  if (run.warps) await showWarps(section.querySelector(".warps"), run.warps);
  if (run.blocks) await showBlocks(section.querySelector(".blocks"), run);
}

/** A click on a heading puts the largest first, and another restores the order. */
function makeSortable(table) {
  const rows = [...table.tBodies[0].rows];
  const headings = table.querySelectorAll("th");
  const collator = new Intl.Collator("en", { numeric: true });
  headings.forEach((heading, column) =>
    heading.addEventListener("click", () => {
      const wasSorted = heading.hasAttribute("aria-sort");
      const key = (row) => row.cells[column].textContent.replaceAll(",", "");
      const order = wasSorted ? rows : [...rows].sort((a, b) => collator.compare(key(b), key(a)));
      headings.forEach((each) => each.removeAttribute("aria-sort"));
      if (!wasSorted) heading.setAttribute("aria-sort", "descending");
      table.tBodies[0].append(...order);
    }),
  );
}

async function start() {
  document.querySelectorAll(".sortable table").forEach(makeSortable);
  if (!data.overview) return showRun(0);
  await drawOverview(document.getElementById("overview"), data.overview);
  await drawStacks(document.getElementById("stacks"), data.overview);
  return choice(document.getElementById("policies"), showRun);
}

/** Settles when the first charts are drawn. */
window.ready = start();
