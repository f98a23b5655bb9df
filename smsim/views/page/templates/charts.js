// The charts. Each function draws one into an element, from what charts.py packed.

const data = JSON.parse(document.getElementById("data").textContent);
const { theme, words } = data;
const MARGIN = { l: 110, r: 200, t: 24, b: 44 };
const BLOCK_COLOURS = [
  "#440154", "#482173", "#433e85", "#38588c", "#2d708e", "#25858e",
  "#1e9b8a", "#2ab07f", "#52c569", "#86d549", "#c2df23", "#fde725",
];

/** Plotly reads tags in labels, and a name must stay text. */
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
const legendHeight = (entries) => 20 * entries.length + 16;
const grouped = (number) => number.toLocaleString("en");

async function unpack(text, Type) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Type(await new Response(stream).arrayBuffer());
}

function rowsOf(values, rows) {
  const width = values.length / rows;
  return Array.from({ length: rows }, (_, row) => values.subarray(row * width, (row + 1) * width));
}

function draw(element, traces, height, layout) {
  const shared = {
    height: height + MARGIN.t + MARGIN.b,
    margin: MARGIN,
    font: { family: "system-ui, sans-serif", size: 12, color: theme.ink },
    legend: { itemclick: false, itemdoubleclick: false, traceorder: "normal", tracegroupgap: 0 },
  };
  const config = {
    responsive: true,
    displaylogo: false,
    showTips: false,
    modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]],
  };
  return Plotly.react(element, traces, { ...shared, ...layout }, config);
}

function cycleAxis(start, stop) {
  return {
    title: { text: "cycle", standoff: 6 },
    range: [start, stop],
    minallowed: start,
    maxallowed: stop,
    tickformat: ",d",
    hoverformat: ",d",
    color: theme.muted,
    showgrid: false,
    zeroline: false,
    ticks: "outside",
    tickcolor: theme.rule,
  };
}

/** A series as steps. The last value is repeated, to close the last step. */
function stepTrace(name, edges, percents) {
  return {
    name: plain(name),
    x: edges,
    y: [...percents, percents.at(-1)],
    mode: "lines",
    line: { shape: "hv", width: 1.2, color: data.colours[name] },
    hovertemplate: "%{y:.1f}%",
  };
}

/** Charts one under the other on one time axis. Each lane has a label and some traces. */
function drawLanes(element, lanes, { cycles, laneHeight, top, showlegend }) {
  const layout = {
    showlegend,
    title: { text: `Each lane is 0 to ${top}%`, x: 0, xref: "paper", font: { size: 12, color: theme.muted } },
    plot_bgcolor: theme.paper,
    hovermode: "x unified",
    hoversubplots: "axis",
    grid: { rows: lanes.length, columns: 1, pattern: "coupled", ygap: 0.14 },
    xaxis: cycleAxis(0, Math.max(cycles, 1)),
    annotations: [],
  };
  const traces = lanes.flatMap((lane, row) => {
    const number = row ? row + 1 : "";
    const hidden = { showticklabels: false, showgrid: false, zeroline: false };
    layout[`yaxis${number}`] = { range: [0, top], fixedrange: true, ...hidden };
    const place = { x: 0, xref: "paper", xanchor: "right", xshift: -6, y: top / 2, yref: `y${number}` };
    layout.annotations.push({ text: plain(lane.label), showarrow: false, ...place });
    return lane.traces.map((trace) => ({ ...trace, yaxis: `y${number}`, showlegend: !row }));
  });
  return draw(element, traces, laneHeight * lanes.length, layout);
}

function drawUtilisation(element, { cycles, utilisation: { edges, percents } }) {
  const lanes = percents.map(([name, values]) => {
    const area = { fill: "tozeroy", fillcolor: data.colours[name] };
    return { label: name, traces: [{ ...stepTrace(name, edges, values), ...area }] };
  });
  return drawLanes(element, lanes, { cycles, laneHeight: 44, top: 100, showlegend: false });
}

function drawOverview(element, { policies, utilisation }) {
  const lanes = utilisation.map(({ edges, percents }, row) => ({
    label: policies[row],
    traces: percents.map(([name, values]) => ({
      ...stepTrace(name, edges, values),
      fill: "tozeroy",
      fillcolor: `${data.colours[name]}22`,
    })),
  }));
  const peaks = lanes.flatMap((lane) => lane.traces.map((trace) => Math.max(...trace.y)));
  const cycles = Math.max(...data.runs.map((run) => run.cycles));
  const top = Math.min(100, 5 * Math.ceil(Math.max(1, ...peaks) / 4.8));
  return drawLanes(element, lanes, { cycles, laneHeight: 54, top, showlegend: true });
}

function drawStacks(element, { policies, stalls }) {
  const rows = policies.map((_, row) => row);
  const traces = data.stalls
    .filter(({ name }) => stalls.some((each) => each[name]))
    .map(({ name, colour }) => ({
      type: "bar",
      orientation: "h",
      name,
      x: stalls.map((each) => each[name]),
      y: rows,
      marker: { color: colour },
      hovertemplate: `${name}: %{x:.2f}<extra></extra>`,
    }));
  const title = { text: `${words.warp}-cycles per instruction issued`, standoff: 6 };
  const labels = { tickvals: rows, ticktext: policies.map(plain), ticklabelstandoff: 6 };
  return draw(element, traces, Math.max(28 * rows.length, legendHeight(traces)), {
    barmode: "stack",
    xaxis: { title, color: theme.muted, gridcolor: theme.paper, zeroline: false },
    yaxis: { ...labels, autorange: "reversed", fixedrange: true },
  });
}

/** `grid` holds, by warp and cycle, a place in `kinds` or else `data.absent`. */
function drawWarps(element, warps, grid, kinds) {
  const { slots, start, partitions } = warps;
  const band = ({ colour }, at) => [at, at + 1].map((edge) => [edge / kinds.length, colour]);
  const cells = {
    type: "heatmap",
    z: grid.map((row) => Array.from(row, (code) => (code === data.absent ? null : code))),
    x0: start + 0.5,
    zmin: -0.5,
    zmax: kinds.length - 0.5,
    colorscale: kinds.flatMap(band),
    showscale: false,
    hoverinfo: "none",
    hoverongaps: false,
  };
  const keys = kinds
    .filter((_, code) => grid.some((row) => row.includes(code)))
    .map(({ name, colour }) => {
      const marker = { symbol: "square", size: 12, color: colour };
      return { name: plain(name), x: [null], y: [null], mode: "markers", marker };
    });
  const owners = slots.map((slot) => slot % partitions);
  const groups = [...new Set(owners)];
  const rule = (y, width) => {
    return { type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line: { color: "white", width } };
  };
  const rows = Math.min(22 * slots.length, 260 + 4 * slots.length);
  return draw(element, [cells, ...keys], Math.max(rows, legendHeight(keys)), {
    showlegend: true,
    uirevision: "keep the zoom",
    xaxis: cycleAxis(start, start + grid[0].length),
    yaxis: {
      range: [slots.length - 0.5, -0.5],
      tickvals: groups.map((group) => (owners.indexOf(group) + owners.lastIndexOf(group)) / 2),
      ticktext: groups.map((group) => `${words.partition} ${group}`),
      ticklabelstandoff: 6,
      ticks: "",
      fixedrange: true,
      showgrid: false,
      zeroline: false,
    },
    shapes: owners.map((owner, row) => rule(row - 0.5, owner === owners[row - 1] ? 0.7 : 4)),
  });
}

/** One trace of rectangles for each colour draws far faster than a bar for each block. */
function drawBlocks(element, cycles, [numbers, sms, starts, ends, lanes]) {
  const count = (values) => 1 + values.reduce((most, value) => Math.max(most, value));
  const [blockCount, smCount, laneCount] = [numbers, sms, lanes].map(count);
  const traces = BLOCK_COLOURS.map((colour) => ({
    x: [],
    y: [],
    text: [],
    mode: "lines",
    fill: "toself",
    fillcolor: colour,
    line: { color: "white", width: smCount * laneCount <= 64 ? 0.8 : 0 },
    hoveron: "points",
    hoverinfo: "text",
  }));
  numbers.forEach((number, at) => {
    const trace = traces[Math.floor((number / blockCount) * traces.length)];
    const [start, end] = [starts[at], ends[at]];
    const top = sms[at] - 0.45 + (0.9 * lanes[at]) / laneCount;
    const bottom = top + 0.9 / laneCount;
    const span = `cycles ${grouped(start)} to ${grouped(end)}`;
    trace.x.push(start, end, end, start, null);
    trace.y.push(top, top, bottom, bottom, null);
    trace.text.push(...Array(5).fill(`${words.block} ${number} on ${words.SM} ${sms[at]}, ${span}`));
  });
  const labels = { tickprefix: `${words.SM} `, ticklabelstandoff: 6, dtick: Math.ceil(smCount / 12) };
  return draw(element, traces, Math.min(Math.max(14 * smCount * laneCount, 80), 420), {
    showlegend: false,
    xaxis: cycleAxis(0, cycles),
    yaxis: { range: [smCount - 0.5, -0.5], showgrid: false, zeroline: false, ...labels },
  });
}
