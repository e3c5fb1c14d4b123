// A page of text, which waits for the report.
import {el, fill} from './dom.js';

export class Sheet {
  element = el('.sheet', {tabindex: -1});

  // `compose` gives its contents, from the app.
  constructor(app, compose) {
    Object.assign(this, {app, compose});
  }

  restore = () => this.update();
  save = () => ({});
  update = () => fill(this.element, this.app.overview ? this.compose(this.app) : this.app.waiting());
}
