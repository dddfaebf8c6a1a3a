// Browsers start no Worker from a file:// page, so there the search script runs in a hidden frame.
if (location.protocol === "file:") {
  window.Worker = class {
    constructor(url) {
      this.frame = document.createElement("iframe");
      this.frame.style.display = "none";
      document.body.append(this.frame);
      this.frame.contentWindow.postMessage = (data) => this.onmessage?.({ data });
      const script = Object.assign(document.createElement("script"), { src: url });
      this.loaded = new Promise((resolve) => script.addEventListener("load", resolve));
      this.frame.contentDocument.head.append(script);
    }

    async postMessage(message) {
      const data = structuredClone(message);
      await this.loaded;
      this.frame.contentWindow.dispatchEvent(new MessageEvent("message", { data }));
    }

    terminate() {
      this.frame.remove();
    }
  };
}
