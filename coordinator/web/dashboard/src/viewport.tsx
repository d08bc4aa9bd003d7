// A window on a drawing that may be larger than the screen. It moves by the browser's own scrolling, so touch and the
// arrow keys work as they do elsewhere.
import type { ComponentChildren, JSX, RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { share } from "./format";
import type { Place, Size } from "./graph_layout";
import { useKept } from "./visit";

const legibleScale = 0.7;
const largestScale = 2;
const zoomStep = 1.3;

/** The most that the element shows without scrolling. */
function useRoom(element: RefObject<HTMLElement>): Size | undefined {
  const [room, setRoom] = useState<Size>();
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return undefined;
    const measure = (): void =>
      setRoom({ width: target.offsetWidth, height: parseFloat(getComputedStyle(target).maxHeight) });
    measure();
    addEventListener("resize", measure);
    return () => removeEventListener("resize", measure);
  }, []);
  return room;
}

interface Props {
  /** Of the drawing, once that is known. */
  size?: Size;
  /** What to show first, if not all fits. */
  start?: Place;
  children: ComponentChildren;
}

export function Viewport({ size, start, children }: Props): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  const sheet = useRef<HTMLDivElement>(null);
  const { before, keep } = useKept<{ zoom?: number; left: number; top: number }>("graph");
  const [zoom, setZoom] = useState(before?.zoom);
  const room = useRoom(frame);
  const ready = size !== undefined && room !== undefined;
  const fitting = ready ? Math.min((room.width - 2) / size.width, (room.height - 2) / size.height, 1) : 1;
  const scale = zoom ?? Math.max(fitting, legibleScale);

  // A place in the drawing that is to lie at a place on the screen, once the new scale is drawn.
  const pinned = useRef<{ drawing: Place; screen: Place }>();
  const centre = (): Place => {
    const { x, y, width, height } = frame.current?.getBoundingClientRect() ?? new DOMRect();
    return { x: x + width / 2, y: y + height / 2 };
  };
  const origin = (): Place => sheet.current?.getBoundingClientRect() ?? new DOMRect();
  const moveTo = (drawing: Place, screen: Place): void =>
    frame.current?.scrollBy(origin().x + drawing.x * scale - screen.x, origin().y + drawing.y * scale - screen.y);
  const zoomTo = (wanted: number, screen = centre()): void => {
    pinned.current = { drawing: { x: (screen.x - origin().x) / scale, y: (screen.y - origin().y) / scale }, screen };
    setZoom(Math.min(Math.max(wanted, Math.min(fitting, legibleScale)), largestScale));
  };
  const note = (): void => keep({ zoom, left: frame.current?.scrollLeft ?? 0, top: frame.current?.scrollTop ?? 0 });

  useLayoutEffect(() => {
    if (!ready) return;
    if (before) frame.current?.scrollTo(before.left, before.top);
    else if (start) moveTo(start, centre());
  }, [ready]);
  useLayoutEffect(() => {
    if (!pinned.current) return;
    moveTo(pinned.current.drawing, pinned.current.screen);
    note();
  }, [zoom]);

  // A pinch on a touchpad comes as the wheel with Ctrl.
  const onWheel = (event: WheelEvent): void => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomTo(scale * zoomStep ** Math.min(Math.max(-event.deltaY / 50, -1), 1), { x: event.clientX, y: event.clientY });
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const wanted = { "+": scale * zoomStep, "=": scale * zoomStep, "-": scale / zoomStep, "0": fitting }[event.key];
    if (wanted !== undefined && !event.ctrlKey && !event.metaKey) zoomTo(wanted);
  };
  const onPointerDown = (event: PointerEvent): void => {
    const onBackground = event.target instanceof Element && !event.target.closest("button");
    if (event.pointerType === "mouse" && event.button === 0 && onBackground)
      sheet.current?.setPointerCapture(event.pointerId);
  };
  const onPointerMove = (event: PointerEvent): void => {
    if (sheet.current?.hasPointerCapture(event.pointerId)) frame.current?.scrollBy(-event.movementX, -event.movementY);
  };

  const { width = 0, height = 0 } = size ?? {};
  return (
    <div class="zoomable" onKeyDown={onKeyDown}>
      <div class="zoom" role="group" aria-label="Zoom">
        <button aria-label="Zoom out" onClick={() => zoomTo(scale / zoomStep)}>
          −
        </button>
        <span class="muted">{share(scale)}</span>
        <button aria-label="Zoom in" onClick={() => zoomTo(scale * zoomStep)}>
          +
        </button>
        <button onClick={() => zoomTo(fitting)}>Fit</button>
      </div>
      <div
        class="viewport"
        ref={frame}
        tabIndex={0}
        role="group"
        aria-label="Operators and edges"
        onWheel={onWheel}
        onScroll={note}
      >
        <div
          class="sheet"
          ref={sheet}
          style={{ width: `${width * scale}px`, height: `${height * scale}px` }}
          onPointerDown={onPointerDown}
          onPointerMove={onPointerMove}
        >
          <div class="drawing" style={{ transform: `scale(${scale})` }}>
            {children}
          </div>
        </div>
      </div>
    </div>
  );
}
