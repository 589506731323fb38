// Draws the trend. Dragging zooms in, and the buttons zoom to an episode or out.
const figure = document.querySelector("#trend");
if (figure) {
  const { times, series, episodes } = JSON.parse(figure.querySelector("script").textContent);
  const canvas = figure.querySelector("canvas"), pen = canvas.getContext("2d"), LEFT = 62, ROW = 92;
  let from = 0, to = times.length - 1, grabbed = null;
  const x = (at) => LEFT + ((at - from) / (to - from)) * (canvas.clientWidth - LEFT - 4);
  const under = (event) => from + ((event.offsetX - LEFT) / (canvas.clientWidth - LEFT - 4)) * (to - from);
  const short = (value) => Number(value.toPrecision(4)).toLocaleString("en", { maximumSignificantDigits: 4 });

  function panel([title, all], row) {
    const values = all.slice(from, to + 1), top = row * ROW + 20, height = ROW - 28;
    const low = row ? Math.min(...values) : 0, high = Math.max(...values, row ? -Infinity : 1.2);
    const y = (value) => top + height * (high > low ? (high - value) / (high - low) : 0.5);
    pen.fillStyle = "#d9640d30";
    for (const [start, end] of episodes.filter(([start, end]) => end >= from && start <= to)) {
      const left = x(Math.max(start, from));
      pen.fillRect(left, top, Math.max(x(Math.min(end, to)) - left, 2), height);
    }
    pen.fillStyle = "#dde2e8";
    pen.fillRect(LEFT, top + height, canvas.clientWidth - LEFT, 1);
    pen.fillStyle = "#5b6876";
    if (!row) pen.fillRect(LEFT, y(1), canvas.clientWidth - LEFT, 1);
    pen.textAlign = "right";
    pen.fillText(short(high), LEFT - 6, top + 8);
    pen.fillText(short(low), LEFT - 6, top + height);
    pen.textAlign = "left";
    pen.fillStyle = "#1f2933";
    pen.fillText(title, LEFT, top - 6);
    pen.beginPath();
    values.forEach((value, at) => pen.lineTo(x(from + at), y(value)));
    pen.stroke();
  }

  function draw() {
    const height = series.length * ROW + 14;
    canvas.style.height = `${height}px`;
    [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: "12px system-ui, sans-serif", strokeStyle: "#1f6fb2", lineJoin: "round" });
    series.forEach(panel);
    figure.querySelector("output").textContent = `${times[from]} to ${times[to]}`;
  }

  function zoom(start, end) {
    const room = Math.max(10 - (end - start), 0) / 2;
    [from, to] = [Math.max(Math.floor(start - room), 0), Math.min(Math.ceil(end + room), times.length - 1)];
    draw();
  }

  canvas.onpointerdown = (event) => (grabbed = under(event));
  canvas.onpointermove = (event) => {
    if (grabbed === null || !event.buttons) return;
    draw();
    pen.fillStyle = "#1f6fb230";
    pen.fillRect(x(grabbed), 0, event.offsetX - x(grabbed), canvas.height);
  };
  canvas.onpointerup = (event) => {
    const ends = [grabbed, under(event)].sort((one, other) => one - other);
    grabbed !== null && x(ends[1]) - x(ends[0]) > 5 ? zoom(...ends) : draw();
    grabbed = null;
  };
  figure.querySelector("button").onclick = () => zoom(0, times.length);
  document.querySelectorAll("button.episode").forEach((button, number) => {
    const [start, end] = episodes[number], margin = Math.max(end - start, 30);
    button.hidden = false;
    button.onclick = () => (zoom(start - margin, end + margin), figure.scrollIntoView());
  });
  new ResizeObserver(draw).observe(figure);
}
