"""The web page: the programme, the faces, the timeline, and a browser's camera coming in."""
