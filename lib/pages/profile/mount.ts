import type { ProfileData } from '../../export/profile-columns.js';
import { keepInAddress, numberIn } from '../recording/address.js';
import type { ChosenTask } from '../recording/subject.js';
import { unpackCallTree } from './call-tree.js';
import { ProfilePanel } from './panel.js';
import { type ProfilePageContext, ThreadStrips } from './thread-strips.js';
import './profile.css';

/** As in `#pid=812&tid=815`. */
function keepTaskInAddress(subject: ChosenTask): void {
  function read(address: URLSearchParams): void {
    const [pid, tid, sinceSeconds, untilSeconds] = ['pid', 'tid', 'since', 'until'].map((name) =>
      numberIn(address, name),
    );
    subject.choose(pid === undefined ? undefined : { pid, tid, sinceSeconds, untilSeconds });
  }
  subject.onChoice(
    keepInAddress(read, () => {
      const { pid, tid, sinceSeconds, untilSeconds } = subject.task ?? {};
      return { pid, tid, since: sinceSeconds, until: untilSeconds };
    }),
  );
}

/** Draws the threads' strips in `parent`, which must be in the document, and the flame graph at the foot of the window. */
export async function mountProfile(parent: HTMLElement, data: ProfileData, context: ProfilePageContext) {
  const { view, subject } = context;
  const tree = await unpackCallTree(data);
  keepTaskInAddress(subject);
  const strips = new ThreadStrips(tree, context);
  const panel = new ProfilePanel(tree, context);
  parent.append(strips.node, panel.node);

  // A spike changes both the range and the subject, and the samples are gone through once for the two.
  let isDue = false;
  function update(): void {
    if (isDue) return;
    isDue = true;
    queueMicrotask(() => {
      isDue = false;
      strips.draw();
      panel.select();
    });
  }
  view.onZoom(() => view.isWheeling || update());
  subject.onChoice((culprit) => {
    panel.blame(culprit);
    update();
  });
  update();
}
