// A marker in an answer opens the passage that it cites.
document.addEventListener("click", (event) => {
  const marker = event.target.closest(".cite");
  const passage = marker?.closest(".turn").querySelector(`.source-${marker.textContent.slice(2, -1)}`);
  if (passage) {
    passage.open = !passage.open;
    passage.scrollIntoView({ block: "nearest" });
  }
});
