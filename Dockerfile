# docker build -t mock-computer .
# docker run -p 127.0.0.1:7463:7463 -e MOCK_COMPUTER_API_KEY=pk_choose_one mock-computer
#
# The server listens on every address here, so it needs a key. Without MOCK_COMPUTER_API_KEY it
# makes one up and prints it.
# To keep the state, add: -v mock-data:/data -e MOCK_COMPUTER_DATA_DIR=/data
FROM python:3.13-slim

COPY pyproject.toml README.md /src/
COPY mock_computer /src/mock_computer
COPY scenarios /src/scenarios
RUN pip install --no-cache-dir /src \
    && rm -r /src \
    && useradd --create-home --uid 1000 mock \
    && install -d -o 1000 -g 0 -m 770 /data

USER 1000
WORKDIR /home/mock
ENV MOCK_COMPUTER_HOST=0.0.0.0 MOCK_COMPUTER_PORT=7463
# The container is the boundary here, so commands may write wherever its user can.
ENV MOCK_COMPUTER_UNCONFINED=1
EXPOSE 7463
HEALTHCHECK --interval=5s --timeout=3s --start-period=5s CMD ["python", "-c", \
    "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['MOCK_COMPUTER_PORT'])); c.request('GET', '/__mock/health'); assert c.getresponse().status == 200"]
ENTRYPOINT ["mock-computer"]
CMD ["serve"]
