// The element's own markup and style. The colours come from `src/plots/palette.rs`, once the app has loaded.

export const MARKUP = `
<div class="app"><div class="row">
  <section class="form lesson" aria-label="Lesson" tabindex="-1" hidden></section>
  <div class="plots">
    <div class="status" role="status"><p>Loading normscope…</p><progress aria-label="Download"></progress></div>
  </div>
  <section class="text" aria-label="Controls and values" hidden>
    <div class="form controls" hidden></div>
    <button type="button" class="enter">Move the keyboard into the plots (Escape comes back)</button>
  </section>
  <div class="form share" role="dialog" aria-label="Share" hidden></div>
  <div class="announcer" aria-live="polite"></div>
  <input type="file" class="files" multiple hidden><input type="file" class="folder" webkitdirectory hidden>
</div></div>`;

export const FAILURE_MARKUP = `
<div class="app"><div class="form share" role="alertdialog" aria-labelledby="failure">
  <h2 id="failure" tabindex="-1">normscope has stopped</h2>
  <p>This is a fault in normscope, not in anything that you did. <span class="outlook">Saving your runs…</span></p>
  <p class="note reason"></p>
  <div class="buttons">
    <button type="button" class="main resume" disabled>Carry on</button>
    <button type="button" class="save" disabled>Save the work</button>
  </div>
</div></div>`;

export const STYLE = new CSSStyleSheet();
STYLE.replaceSync(`
:host { display: block; position: relative; height: 720px; }
:host([hidden]), [hidden] { display: none !important; }
.app {
  all: initial; direction: ltr; position: absolute; inset: 0; container-type: size; overflow: clip; color-scheme: light dark;
  --page: Canvas; --card: Canvas; --text: CanvasText; --muted: GrayText; --line: GrayText; --accent: LinkText;
  font: 14.5px/1.45 Inter, system-ui, sans-serif; color: var(--text); background: var(--page);
}
.app[data-theme=light] { color-scheme: light; }
.app[data-theme=dark] { color-scheme: dark; }
.app[data-text-size=large] { font-size: 19px; }
.app.dropping::after {
  content: "Drop an experiment, a lesson, data or a model. It stays on your machine."; position: absolute; inset: 8px;
  display: grid; place-items: center; padding: 1em; border: 2px dashed var(--accent); border-radius: 10px; font-size: 1.3em;
  background: color-mix(in srgb, var(--card) 88%, transparent); pointer-events: none;
}
.app * { box-sizing: border-box; }
.row { display: flex; height: 100%; }
.plots { position: relative; flex: 1; min-width: 0; min-height: 0; overflow: clip; }
.holder {
  position: absolute; width: calc(100% * var(--scale, 1)); height: calc(100% * var(--scale, 1));
  transform: scale(calc(1 / var(--scale, 1))); transform-origin: 0 0;
}
canvas { display: block; width: 100%; height: 100%; outline: none; }
:host([engaged]) canvas { touch-action: none; }
.status { position: absolute; inset: 38% 1em auto; text-align: center; color: var(--muted); }
.status progress { width: min(16em, 80%); }

.form { display: flex; flex-direction: column; gap: .7em; overflow-wrap: anywhere; outline: none; }
.form > * { flex: none; }
.lesson {
  position: relative; flex: none; width: 24.5em; padding: .9em 1.1em; overflow-y: auto;
  background: var(--card); border-right: 1px solid var(--line);
}
.lesson > :nth-last-child(2) { margin-top: auto; padding-top: .3em; }
.lesson > :nth-last-child(2) > :last-child:not(.main) { margin-left: auto; }
@container (width < 56em) {
  .row { flex-direction: column; }
  .lesson { width: auto; height: 46%; border-right: 0; border-bottom: 2px solid var(--line); }
}
.text, .share {
  position: absolute; z-index: 2; padding: 1em 1.2em; overflow: auto; background: var(--card);
  border: 1px solid var(--line); border-radius: 10px;
}
.text { inset: 8px 8px 8px auto; width: min(46em, 100% - 16px); box-shadow: 0 4px 24px #0004; }
.text:not(:focus-within, .shown), .announcer { position: absolute; width: 1px; height: 1px; padding: 0; overflow: hidden; clip-path: inset(50%); }
.controls { flex-flow: row wrap; margin-bottom: .7em; }
.controls > :not(.select) { width: 100%; }
.share { inset: 0; margin: auto; width: min(42em, 100% - 16px); height: fit-content; max-height: calc(100% - 16px); box-shadow: 0 0 0 100vmax #0006; }

h2 { margin: 0; font-size: 1.3em; line-height: 1.25; font-weight: 650; }
h2:focus, [tabindex="-1"]:focus { outline: none; }
.form :is(p, ul, ol, pre) { margin: 0; }
.form :is(p, ul, ol, pre) + * { margin-top: .55em; }
.form > p + * { margin-top: 0; }
.form :is(ul, ol) { padding-left: 1.3em; }
.form pre { white-space: pre-wrap; }
a { color: var(--accent); }
code { font-size: .92em; }
data { padding: 0 .22em; border-radius: 4px; font-weight: 650; white-space: nowrap; background: color-mix(in srgb, var(--accent) 14%, transparent); }
.note, .progress { font-size: .86em; color: var(--muted); }
.callout { padding: .4em .7em; border-left: 4px solid var(--tone); border-radius: 4px; font-weight: 600; background: color-mix(in srgb, var(--tone) 12%, transparent); }
.good { --tone: var(--good); }
.warning { --tone: var(--warning); }

button, select, textarea, input { font: inherit; color: inherit; accent-color: var(--accent); }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 1px; }
button { min-height: 2.2em; padding: .3em .85em; border: 0; border-radius: 6px; cursor: pointer; background: color-mix(in srgb, var(--text) 8%, var(--card)); }
button.main { font-weight: 600; color: var(--card); background: var(--accent); }
button:enabled:hover { filter: brightness(.94); }
button:disabled { opacity: .45; cursor: default; }
.buttons { display: flex; flex-wrap: wrap; gap: .45em; }
summary { padding-bottom: .2em; cursor: pointer; }
fieldset { min-width: 0; margin: 0; padding: 0; border: 0; }
legend, .field span, caption { padding: 0; margin-bottom: .3em; font-weight: 650; text-align: start; }
fieldset label { display: flex; gap: .5em; align-items: baseline; cursor: pointer; }
fieldset input { flex: none; margin: 0; translate: 0 .1em; }
.radio label { margin-top: .3em; padding: .35em .6em; border: 1px solid var(--line); border-radius: 6px; }
.radio label:has(:checked) { border-color: var(--accent); background: color-mix(in srgb, var(--accent) 10%, transparent); }
.radio label:has(:disabled) { cursor: default; }
.radio label:has(:disabled:not(:checked)) { color: var(--muted); }
.checkbox label { display: inline-flex; margin-right: 1em; padding: .15em 0; gap: .35em; }
.select { display: flex; gap: .5em; align-items: center; }
.field { display: flex; gap: .5em; align-items: end; }
.field label { display: grid; flex: 1; }
.field button { flex: none; }
select, textarea, input[type=text] { min-width: 0; padding: .3em .5em; border: 1px solid var(--muted); border-radius: 6px; background: var(--card); }
textarea { resize: vertical; }
.snippet textarea { font: .85em/1.35 ui-monospace, monospace; word-break: break-all; border-color: var(--line); background: var(--page); }
progress { width: 100%; accent-color: var(--accent); }
table { width: 100%; border-collapse: collapse; font-size: .92em; font-variant-numeric: tabular-nums; }
th, td { padding: .15em .5em .15em 0; border-bottom: 1px solid var(--line); text-align: end; overflow-wrap: normal; }
th:first-child { text-align: start; }
th[scope=row] { font-weight: 400; }
`);
