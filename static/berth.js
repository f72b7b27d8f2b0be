// Conveniences only: every page works without this file.
document.addEventListener("click", async (event) => {
  const button = event.target instanceof Element ? event.target.closest("[data-copy]") : null;
  const text = button?.previousElementSibling;
  if (!button || !text) return;
  getSelection()?.selectAllChildren(text);
  // Browsers offer the clipboard only under https and on localhost. Elsewhere the text stays selected.
  await navigator.clipboard?.writeText(text.textContent ?? "");
  button.textContent = navigator.clipboard ? "Copied" : "Selected";
});

document.addEventListener("change", (event) => {
  const all = event.target;
  if (!(all instanceof HTMLInputElement) || !all.hasAttribute("data-all")) return;
  for (const box of all.form?.elements ?? []) {
    if (box instanceof HTMLInputElement && box.name === all.dataset.all) box.checked = all.checked;
  }
});

// A preview must not send the chosen files each time.
document.addEventListener("htmx:config:request", (event) => {
  if (event instanceof CustomEvent) event.detail.ctx.request.body.delete("attachments");
});
