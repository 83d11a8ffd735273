"""Knowledge atoms: `.prime` sources, the compiled layout, checking and loading."""
