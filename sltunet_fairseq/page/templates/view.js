// Gradio provides `element`, `props` and `watch`. A model's words are only ever set as text, never as HTML.
const PIXELS_A_SECOND = 40;
const FIGURE_SIZE = 1000;

function add(parent, tag, className = "", textContent = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent }));
}

function asClock(seconds) {
  const tenths = Math.round(seconds * 10);
  return Math.floor(tenths / 600) + ":" + ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
}

// Keeps time as a video element does, for recordings that have no picture to play.
class Clock {
  paused = true;
  #seconds = 0;
  #since = 0;

  get currentTime() {
    return this.#seconds + (this.paused ? 0 : (performance.now() - this.#since) / 1000);
  }
  set currentTime(seconds) {
    [this.#seconds, this.#since] = [seconds, performance.now()];
  }
  play() {
    [this.#since, this.paused] = [performance.now(), false];
  }
  pause() {
    [this.#seconds, this.paused] = [this.currentTime, true];
  }
}

function drawFigure(canvas, figure, seconds) {
  const frame = figure.frames[Math.min(Math.floor(seconds * figure.rate), figure.frames.length - 1)];
  const point = (number) => [frame[2 * number], frame[2 * number + 1]];
  const pen = canvas.getContext("2d");
  pen.reset();
  Object.assign(pen, { strokeStyle: "#93c5fd", fillStyle: "white", lineWidth: 8, lineCap: "round" });
  for (const [one, other] of figure.bones.map((ends) => ends.map(point))) {
    if (one[0] < 0 || other[0] < 0) continue;
    pen.moveTo(...one);
    pen.lineTo(...other);
  }
  pen.stroke();
  for (let number = 0; 2 * number < frame.length; number++) {
    const [x, y] = point(number);
    if (x >= 0) pen.fillRect(x - 7, y - 7, 14, 14);
  }
}

// Returns what keeps the time, and what draws a moment.
function addStage(view, { video, figure, results }) {
  const stage = add(view, "div", "stage");
  const player = video ? Object.assign(add(stage, "video"), { src: video, muted: true }) : new Clock();
  if (video) {
    const note = "This browser cannot play the video's format. The results below do not depend on that.";
    player.onerror = () => player.replaceWith(add(stage, "div", "hint", note));
  }
  const canvas = figure && Object.assign(add(stage, "canvas"), { width: FIGURE_SIZE, height: FIGURE_SIZE });
  const subtitle = add(stage, "div", "subtitle");
  function draw(seconds) {
    if (canvas) drawFigure(canvas, figure, seconds);
    subtitle.textContent = results.find((result) => isAt(result, seconds))?.text ?? "";
  }
  return [player, draw];
}

function isAt(result, seconds) {
  return result.start_seconds <= seconds + 0.001 && seconds < result.end_seconds;
}

function addControls(view, player, duration) {
  const controls = add(view, "div", "controls");
  const button = add(controls, "button", "", "Play");
  const slider = Object.assign(add(controls, "input"), { type: "range", max: duration, step: "any", ariaLabel: "Time" });
  const time = add(controls, "span");
  slider.oninput = () => (player.currentTime = slider.valueAsNumber);
  button.onclick = () => {
    if (player.currentTime >= duration) player.currentTime = 0;
    player.paused ? player.play() : player.pause();
  };
  return (seconds) => {
    if (seconds >= duration) player.pause();
    button.textContent = player.paused ? "Play" : "Pause";
    slider.value = seconds;
    time.textContent = asClock(Math.min(seconds, duration)) + " / " + asClock(duration);
  };
}

function addTimeline(view, player, { results, duration }) {
  const timeline = add(view, "div", "timeline");
  const track = add(timeline, "div", "track");
  const share = (seconds) => (100 * Math.min(seconds, duration)) / duration + "%";
  track.style.width = duration * PIXELS_A_SECOND + "px";
  for (const { gloss, start_seconds: start, end_seconds: end } of results.flatMap((result) => result.glosses)) {
    const box = Object.assign(add(track, "button", "gloss", gloss), { title: gloss });
    Object.assign(box.style, { left: share(start), width: share(end - start) });
    box.onclick = () => (player.currentTime = start);
  }
  const cursor = add(track, "div", "cursor");
  return (seconds) => {
    cursor.style.left = share(seconds);
    timeline.scrollLeft = cursor.offsetLeft - timeline.clientWidth / 3;
  };
}

function addSentences(view, player, results) {
  const list = add(view, "div", "sentences");
  const rows = results.map((result) => {
    const row = add(list, "div", "sentence");
    if (player) {
      const time = add(row, "button", "time", asClock(result.start_seconds));
      time.onclick = () => (player.currentTime = result.start_seconds);
    }
    add(row, "span", "text", result.text);
    if (result.nbest.length > 1) {
      const details = add(row, "details");
      add(details, "summary", "", "Alternatives");
      for (const { text, score } of result.nbest.slice(1)) {
        add(add(details, "div", "alternative", text), "span", "score", score.toFixed(2));
      }
    }
    return row;
  });
  return (seconds) => rows.forEach((row, index) => row.classList.toggle("current", isAt(results[index], seconds)));
}

function addRecording(view, content) {
  const [player, drawStage] = addStage(view, content);
  const parts = [drawStage, addControls(view, player, content.duration)];
  if (content.results.some((result) => result.glosses.length)) parts.push(addTimeline(view, player, content));
  parts.push(addSentences(view, player, content.results));
  let drawn;
  function follow() {
    const [seconds, state] = [player.currentTime, player.currentTime + " " + player.paused];
    if (state !== drawn) parts.forEach((draw) => draw(seconds));
    drawn = state;
    if (view.isConnected) requestAnimationFrame(follow);
  }
  follow();
}

function show() {
  const content = props.value ?? {};
  const holder = element.querySelector(".view");
  holder.replaceChildren();
  const view = add(holder, "div");
  if (content.problem) add(view, "div", "problem", content.problem).role = "alert";
  else if (!content.results) add(view, "p", "hint", "The translation will appear here. It is a model's output, and may be wrong.");
  else if (!content.results.length) add(view, "p", "hint", "No signing was found.");
  else if (content.duration) addRecording(view, content);
  else addSentences(view, null, content.results);
}

show();
watch("value", show);
