import { element } from '../dom.js';
import type { TimeView } from './view.js';

/** A shorter drag is a click. */
const LEAST_DRAG_PIXELS = 4;
const STEPS_WITH_SHIFT = 10;

export const STEERING_HINT =
  'Drag across a chart to zoom, and double-click to go back. On a chart, ← and → move the cursor, + and − zoom, and 0 shows all.';

/**
 * Lets the pointer and the keyboard zoom `view` and move its cursor, and draws the cursor and a drag over `surface`.
 * That is a positioned element that can have children, whose left and right edges are the ends of the view's range.
 * A drag gives no click. Up, Down and Enter are left to the caller. Returns a function that stops following `view`.
 */
export function steerTime(surface: HTMLElement, view: TimeView): () => void {
  const cursor = element('div', { className: 'cursor', hidden: true });
  const selection = element('div', { className: 'selection', hidden: true });
  surface.append(selection, cursor);
  surface.classList.add('steered');
  surface.tabIndex = 0;

  const secondsAt = ({ clientX }: MouseEvent) => {
    const { left, width } = surface.getBoundingClientRect();
    const [from, to] = view.range;
    return from + (to - from) * Math.min(Math.max((clientX - left) / width, 0), 1);
  };
  const percentOf = (seconds: number) => (100 * (seconds - view.range[0])) / (view.range[1] - view.range[0]);
  let pressed: PointerEvent | undefined;
  const draggedTo = (event: PointerEvent) => {
    const ends = [secondsAt(pressed ?? event), secondsAt(event)];
    return [Math.min(...ends), Math.max(...ends)] as const;
  };
  const endDrag = () => {
    pressed = undefined;
    selection.hidden = true;
  };

  surface.addEventListener('pointerdown', (event) => {
    pressed = event.button === 0 ? event : undefined;
    view.moveCursor(secondsAt(event));
  });
  surface.addEventListener('pointermove', (event) => {
    view.moveCursor(secondsAt(event));
    if (event.buttons === 0) endDrag();
    if (!pressed || (selection.hidden && Math.abs(event.clientX - pressed.clientX) < LEAST_DRAG_PIXELS))
      return;
    // From here on the drag goes on wherever the pointer strays.
    surface.setPointerCapture(event.pointerId);
    const [from, to] = draggedTo(event);
    selection.hidden = false;
    selection.style.left = `${percentOf(from)}%`;
    selection.style.right = `${100 - percentOf(to)}%`;
  });
  let hasDragged = false;
  surface.addEventListener('pointerup', (event) => {
    hasDragged = !selection.hidden;
    if (pressed && hasDragged && Math.abs(event.clientX - pressed.clientX) >= LEAST_DRAG_PIXELS)
      view.zoom(draggedTo(event));
    if (event.pointerType === 'mouse' && hasDragged) view.moveCursor(secondsAt(event));
    endDrag();
  });
  surface.addEventListener('click', (event) => hasDragged && event.stopImmediatePropagation(), true);
  surface.addEventListener('pointercancel', endDrag);
  // A finger leaves as soon as it is lifted, and the values that it asked for must stay.
  surface.addEventListener('pointerleave', ({ pointerType }) => pointerType === 'touch' || view.moveCursor());
  surface.addEventListener('dblclick', () => view.zoom(view.whole));
  surface.addEventListener('wheel', (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    view.noteWheel();
    view.zoomBy(event.deltaY > 0 ? 1.4 : 1 / 1.4, secondsAt(event));
  });

  surface.addEventListener('keydown', (event) => {
    const steps = event.shiftKey ? STEPS_WITH_SHIFT : 1;
    const actions: Record<string, () => void> = {
      ArrowLeft: () => view.stepCursor(-steps, surface.clientWidth),
      ArrowRight: () => view.stepCursor(steps, surface.clientWidth),
      Home: () => view.moveCursor(view.range[0]),
      End: () => view.moveCursor(view.range[1]),
      '+': () => view.zoomBy(0.5, view.cursorSeconds),
      '=': () => view.zoomBy(0.5, view.cursorSeconds),
      '-': () => view.zoomBy(2, view.cursorSeconds),
      '0': () => view.zoom(view.whole),
      Escape: () => {
        endDrag();
        view.moveCursor();
      },
    };
    const action = actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });

  const drawCursor = () => {
    cursor.hidden = view.cursorSeconds === undefined;
    cursor.style.left = `${percentOf(view.cursorSeconds ?? 0)}%`;
  };
  const stops = [view.onCursor(drawCursor), view.onZoom(drawCursor)];
  drawCursor();
  return () => {
    for (const stop of stops) stop();
  };
}
