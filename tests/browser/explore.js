// Finds the app's controls by itself and operates them, so that a new one is tested without being listed.

import assert from "node:assert/strict";

export const IS_LONG = Boolean(process.env.NORMSCOPE_LONG);

/** Plots and selectable text take clicks too, but are not controls. The random walk covers them. */
const isControl = ({ clickable, disabled, role }) =>
  clickable && !disabled && !["Figure", "Label", "Link", "ScrollBar", "Unknown", "GenericContainer"].includes(role);
const isField = (widget) => widget.role.endsWith("TextInput");
const isPlaying = (seen) => seen.widgets.some((widget) => widget.label === "Pause");
const isRefusal = (seen) =>
  seen.widgets.some((widget) => /^(Nothing was changed|A file is needed)$/.test(widget.label));
const isSame = (a, b) => a.label === b.label && a.role === b.role && a.inMenu === b.inMenu && a.form === b.form;
const summary = ({ link, handovers, widgets }) =>
  JSON.stringify([
    link,
    handovers,
    widgets.map(({ label, value, on, disabled }) => [label, value, on, disabled]).sort(),
  ]);

/** Looks until `check` passes, and returns what it saw. */
async function lookUntil(driver, check, what) {
  for (const end = Date.now() + 20_000; ;) {
    const seen = await driver.look();
    if (check(seen)) return seen;
    assert.ok(Date.now() < end, what);
  }
}

/** Scrolls with the wheel until the control can be clicked. */
async function expose(driver, control) {
  const { height } = driver.viewport;
  const find = (seen) => seen.widgets.find((widget) => isSame(widget, control) && !widget.disabled);
  for (let tries = 0; ; tries++) {
    const seen = await lookUntil(driver, find, `${control.label} is not there`);
    const widget = find(seen);
    if (widget.exposed) return { seen, widget };
    assert.ok(tries < 25, `${control.label} cannot be reached at ${widget.x}, ${widget.y}`);
    const cover = seen.widgets.find((other) => other.label === "Dismiss" && other.exposed);
    const near = seen.widgets.filter(
      (other) => other.exposed && other.inMenu === widget.inMenu && other.form === widget.form,
    );
    const distance = (other) => 4 * Math.abs(other.x - widget.x) + Math.abs(other.y - widget.y);
    const over = near.reduce((best, other) => (distance(other) < distance(best) ? other : best));
    if (cover && !widget.inMenu) await driver.click(cover);
    else
      await driver.scroll(
        [over.x + 3, over.y + over.height / 2],
        Math.sign(widget.y - over.y) * Math.min(Math.abs(widget.y - over.y) + 60, height / 2),
      );
  }
}

/** Operates a control, and returns the text that it chose or typed. */
async function operate(driver, widget, seen) {
  await driver.click(widget);
  if (widget.role === "Select") {
    for (const key of [
      Number(widget.value) + 2 < widget.options || !Number(widget.value) ? "ArrowDown" : "ArrowUp",
      "Enter",
    ])
      await driver.press(key);
  } else if (isField(widget)) {
    const other = seen.widgets.findLast(
      (other) => widget.inMenu && other.inMenu && other.on === false && /\d/.test(other.label),
    );
    const text = other?.label ?? "lr=0.02";
    await driver.look();
    await driver.press("Control+a");
    await driver.type(text);
    await driver.look();
    await driver.press("Enter");
    return text;
  }
  return widget.label;
}

/**
 * Operates every control that can be reached from these states, each from a fresh start, and checks that it does something.
 * Unless the test is long, one control stands for those beside it that differ only in their numbers.
 * Returns the paths of those that it operated.
 */
export async function operateEveryControl(driver, states) {
  const [known, operated] = [new Set(), []];
  const family = (label) => (IS_LONG ? label : label.replaceAll(/\d[\d.,e-]*/g, "#"));
  for (const state of states) {
    const waiting = [];
    const discover = (seen, path) => {
      const opener = path.findLast((step) => !step.inMenu)?.label ?? "";
      for (const widget of seen.widgets
        .filter(isControl)
        // It is Copy, saying for a moment that it has worked.
        .filter((widget) => widget.label !== "Copied")
        .filter((widget) => !widget.on || widget.role === "CheckBox")) {
        assert.notEqual(widget.label, "", `a ${widget.role} under ${opener} has no name`);
        const key = [widget.form, widget.role, widget.inMenu && family(opener), family(widget.label)].join();
        if (!known.has(key)) waiting.push([...path, widget]);
        known.add(key);
      }
    };
    const start = async () => {
      await driver.open(state);
      return lookUntil(
        driver,
        (seen) => !isPlaying(seen) && seen.widgets.some((widget) => state.shows.test(widget.label)),
        `${state.link} does not open`,
      );
    };
    discover(await start(), []);
    for (const path of waiting) {
      const name = path.map((step) => step.label).join(" > ");
      let seen = await start();
      for (const [index, step] of path.slice(0, -1).entries()) {
        // A section stays open from an earlier visit, and a second click would close it.
        const next = path[index + 1];
        if (
          !next.inMenu &&
          seen.widgets.some((widget) => isSame(widget, next) && !widget.disabled && widget.on === next.on)
        )
          continue;
        const found = await expose(driver, step);
        await operate(driver, found.widget, found.seen);
        seen = await driver.look();
      }
      const { seen: before, widget } = await expose(driver, path.at(-1)).catch((error) =>
        assert.fail(`${name}: ${error.message}`),
      );
      const chosen = await operate(driver, widget, before);
      const list =
        widget.inMenu &&
        (isField(widget) || widget.on === false) &&
        widget.role !== "CheckBox" &&
        path.at(-2)?.value !== null &&
        path.at(-2);
      const showsChoice = (after) => {
        const shown = after.widgets.find((other) => isSame(other, list))?.value ?? "";
        return isRefusal(after) || shown === "swept" || shown.includes(chosen.replace(/ (groups|images a slice)$/, ""));
      };
      const hasEffect = (after) => summary(after) !== summary(before) && (!list || showsChoice(after));
      const after = await lookUntil(driver, hasEffect, `${name} ${list ? "is not shown as chosen" : "does nothing"}`);
      operated.push(name);
      // What training brings up depends on when one looks.
      if (!isPlaying(after) && path.length < 3) discover(after, path);
    }
  }
  return operated;
}

/** Clicks, types and scrolls at random. `look` fails if the app freezes or panics, and `check` gets all that is seen. */
export async function walkAtRandom(driver, { seed, moves, check = () => {} }) {
  let state = seed;
  const random = (count) => Math.floor(((state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32) * count);
  const pick = (items) => items[random(items.length)];
  const texts = ["0", "-1", "3", "1e99", "gn:5", "a|b", "lr=0.1", "<b>", "2,2", "0.5", ""];
  const done = [];
  try {
    while (done.length < moves) {
      const seen = await driver.look();
      await check(seen);
      const open = seen.widgets.filter((widget) => widget.clickable && widget.exposed && widget.role !== "Link");
      const inMenu = open.filter((widget) => widget.inMenu);
      const [move, among] = [random(20), inMenu.length > 0 && random(5) > 0 ? inMenu : open];
      const widget = pick(among.sort((a, b) => a.y - b.y || a.x - b.x));
      done.push(`${move}: ${widget?.label}`);
      if (move === 0 || !widget) await driver.press(pick(["Escape", "Space", "Tab", "Enter", "ArrowDown"]));
      else if (move === 1) await driver.scroll([widget.x + 2, widget.y + 2], pick([-400, 400]));
      else await driver.click(widget, { button: move === 2 ? "right" : "left", clickCount: move === 3 ? 2 : 1 });
      if (move > 3 && widget && (isField(widget) || widget.role === "Select")) {
        await driver.look();
        await driver.type(pick(texts));
        await driver.press("Enter");
      }
    }
  } catch (error) {
    assert.fail(`seed ${seed}, after ${done.slice(-12).join("; ")}: ${error.message}`);
  }
  return done;
}
